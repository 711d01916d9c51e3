package oracle

import (
	_ "embed"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/oracle/oci-go-sdk/v65/containerinstances"

	"github.com/terrace-iac/terrace/plugins/internal/launcher"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

// mostVariables is the service's limit for all names and values together.
const mostVariables = 64_000

// job.sh kills the job when these seconds have passed since it began.
const (
	secondsVariable = "TERRACE_ORACLE_SECONDS"
	beganVariable   = "TERRACE_ORACLE_BEGAN"
)

//go:embed job.sh
var jobScript string

var script = jobScript + launcher.Script(`  oracle_download "$1" "$2"`, "curl", "openssl")

// Oracle's own images lack git, and this one has that, curl and openssl.
var images = launcher.Images{
	Stock:    "docker.io/library/buildpack-deps:bookworm-scm",
	Infralib: "docker.io/entigolabs/entigo-infralib-oracle", InfralibBase: "docker.io/entigolabs/entigo-infralib-oracle",
}

type container = containerinstances.CreateContainerDetails

// containerFor takes the key under which the job leaves its log.
func (e *environment) containerFor(job sdk.Job, logKey string) (container, error) {
	job.Programs = slices.Clone(job.Programs)
	for i := range job.Programs {
		job.Programs[i].Key = oci.Escape(job.Programs[i].Key)
	}
	variables, err := launcher.Variables(job)
	if err != nil {
		return container{}, err
	}
	maps.Copy(variables, map[string]string{
		"TERRACE_ORACLE_OBJECTS": e.api.ObjectsURL + "/n/" + e.namespace + "/b/" + e.bucket() + "/o", "TERRACE_ORACLE_INSTANCES": e.api.ContainersURL + "/containerInstances",
		secondsVariable: fmt.Sprint(int64(math.Ceil(job.Timeout.Seconds()))), "TERRACE_ORACLE_LOG": oci.Escape(logKey),
		// These are the plugin's flags, which go before the stored config's settings.
		"OCI_AUTH": oci.ResourcePrincipal, "OCI_COMPARTMENT_ID": e.compartment, "OCI_REGION": e.region,
		"OCI_ENDPOINT": e.given.Endpoint, "OCI_SHAPE": e.given.Shape, "ORACLE_KUBE_ENDPOINT": e.given.KubeEndpoint,
	})
	maps.DeleteFunc(variables, func(_, value string) bool { return value == "" })
	size := 0
	for name, value := range variables {
		size += len(name) + len(value)
	}
	if size > mostVariables {
		return container{}, fmt.Errorf("the job's arguments make %d bytes of variables, and a container takes %d", size, mostVariables)
	}
	return container{
		DisplayName: new("terrace"), ImageUrl: new(images.For(job)), Command: []string{"/bin/sh"}, Arguments: []string{"-c", script}, EnvironmentVariables: variables,
	}, nil
}
