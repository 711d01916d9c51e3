// Package gcloud is the backend for Google Cloud. It describes the cloud well
// enough to render for it, and reaches no project.
package gcloud

import (
	"context"
	"fmt"

	"github.com/terrace-iac/terrace/sdk"
)

// Plugin is what the binary serves.
var Plugin = sdk.Plugin{Name: "gcloud", Version: "0.1.0", Backend: backend{}}

type backend struct{}

func (backend) Describe(context.Context) (sdk.BackendDescription, error) {
	return sdk.BackendDescription{
		Flags: []sdk.Flag{
			{Name: "project-id", Usage: "project that holds the environment"},
			{Name: "location", Usage: "region of the bucket and the jobs"},
			{Name: "zone", Usage: "zone within that region"},
			{Name: "google-application-credentials-json", Usage: "service account key, as JSON", Secret: true},
		},
		StateBackend: "gcs",
		ModuleSuffix: "google",
		StepDefaults: map[string]string{
			"vpc.id":                  "{{ .toutput.vpc.vpc_name }}",
			"vpc.subnet_ids":          "[{{ .toutput.vpc.private_subnets[0] }}]",
			"kubernetes_cluster_name": "{{ .toutput.gke.cluster_name }}",
		},
		DescribeOnly: true,
	}, nil
}

func (backend) Open(context.Context, sdk.BackendConfig) (sdk.Environment, error) {
	return nil, fmt.Errorf("%w: version %s of the gcloud plugin cannot reach a Google Cloud project; it serves terrace render --facts, and --cloud local keeps an environment on this machine", sdk.ErrUnsupported, Plugin.Version)
}
