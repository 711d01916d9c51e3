// Package aws is the backend for Amazon Web Services. It describes the cloud
// well enough to render for it, and reaches no account.
package aws

import (
	"context"
	"fmt"

	"github.com/terrace-iac/terrace/sdk"
)

// Plugin is what the binary serves.
var Plugin = sdk.Plugin{Name: "aws", Version: "0.1.0", Backend: backend{}}

type backend struct{}

func (backend) Describe(context.Context) (sdk.BackendDescription, error) {
	return sdk.BackendDescription{
		Flags:        []sdk.Flag{{Name: "role-arn", Usage: "IAM role to assume"}},
		StateBackend: "s3",
		ModuleSuffix: "aws",
		StepDefaults: map[string]string{
			"vpc.id":                  "{{ .toutput.vpc.vpc_id }}",
			"vpc.subnet_ids":          "[{{ .toptout.vpc.control_subnets | .toutput.vpc.private_subnets }}]",
			"vpc.security_group_ids":  "[{{ .toutput.vpc.pipeline_security_group }}]",
			"kubernetes_cluster_name": "{{ .toutput.eks.cluster_name }}",
		},
		DescribeOnly: true,
	}, nil
}

func (backend) Open(context.Context, sdk.BackendConfig) (sdk.Environment, error) {
	return nil, fmt.Errorf("%w: version %s of the aws plugin cannot reach an AWS account; it serves terrace render --facts, and --cloud local keeps an environment on this machine", sdk.ErrUnsupported, Plugin.Version)
}
