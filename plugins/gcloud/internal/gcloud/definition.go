package gcloud

import (
	_ "embed"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/api/run/v2"

	"github.com/terrace-iac/terrace/plugins/internal/launcher"
	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// jobVariable tells the plugin that it runs in one of terrace's own jobs.
	jobVariable   = "TERRACE_GCLOUD_JOB"
	containerName = "terrace"
	// These are Cloud Run's own.
	runJobVariable    = "CLOUD_RUN_JOB"
	executionVariable = "CLOUD_RUN_EXECUTION"

	longestJob      = 168 * time.Hour
	longestVariable = 32 << 10
)

//go:embed download.sh
var download string

// jobScript must hold no $$ and no $(NAME), which Cloud Run would replace.
var jobScript = launcher.Script(download, "od", "tr")

var images = launcher.Images{
	Stock:        "gcr.io/google.com/cloudsdktool/google-cloud-cli:slim",
	Infralib:     "docker.io/entigolabs/entigo-infralib-google",
	InfralibBase: "docker.io/entigolabs/entigo-infralib-base",
}

// A job's files count against its memory, providers included.
var (
	stepSize  = map[string]string{"cpu": "2", "memory": "8Gi"}
	agentSize = map[string]string{"cpu": "1", "memory": "4Gi"}
)

func (e *environment) define(job sdk.Job, size map[string]string) (*run.GoogleCloudRunV2Job, error) {
	if job.Timeout > longestJob {
		return nil, problem(fmt.Sprintf("Cloud Run ends a job after %s, and this one may take %s", longestJob, job.Timeout), "lower --job-timeout")
	}
	network, err := e.vpcAccess(job.Network)
	if err != nil {
		return nil, err
	}
	variables, err := launcher.Variables(job)
	if err != nil {
		return nil, err
	}
	maps.Copy(variables, map[string]string{
		jobVariable: "true", "TERRACE_GCLOUD_BUCKET": e.bucket(), "PROJECT_ID": e.project, "LOCATION": e.location, "ZONE": e.zone,
	})
	env, err := envOf(variables)
	return &run.GoogleCloudRunV2Job{
		Labels: map[string]string{creatorLabel: creator, ownerLabel: e.prefix},
		Template: &run.GoogleCloudRunV2ExecutionTemplate{TaskCount: 1, Template: &run.GoogleCloudRunV2TaskTemplate{
			ServiceAccount: e.email(e.identityID()), VpcAccess: network,
			Timeout: fmt.Sprintf("%ds", max(int(job.Timeout.Seconds()), 1)),
			// Left out, it would be 3.
			MaxRetries: 0, ForceSendFields: []string{"MaxRetries"},
			Containers: []*run.GoogleCloudRunV2Container{{
				Name: containerName, Image: images.For(job), Command: []string{"/bin/sh", "-c"}, Args: []string{jobScript},
				Env: env, Resources: &run.GoogleCloudRunV2ResourceRequirements{Limits: size},
			}},
		}},
	}, err
}

func envOf(variables map[string]string) (env []*run.GoogleCloudRunV2EnvVar, err error) {
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if len(variables[name]) > longestVariable {
			return nil, fmt.Errorf("the job's %s is longer than the 32 KiB that Cloud Run allows", name)
		}
		env = append(env, &run.GoogleCloudRunV2EnvVar{Name: name, Value: variables[name]})
	}
	return env, nil
}

func taskOf(job *run.GoogleCloudRunV2Job) run.GoogleCloudRunV2TaskTemplate {
	return optional.Value(optional.Value(job.Template).Template)
}

// managedFields is what terrace decides of a job, without the defaults that Cloud Run fills in.
func managedFields(job *run.GoogleCloudRunV2Job) []string {
	task := taskOf(job)
	parts := []string{task.ServiceAccount, task.Timeout, fmt.Sprint(task.MaxRetries)}
	for _, network := range optional.Value(task.VpcAccess).NetworkInterfaces {
		parts = append(parts, network.Network, network.Subnetwork)
	}
	for _, container := range task.Containers {
		parts = slices.Concat(parts, []string{container.Image, fmt.Sprint(optional.Value(container.Resources).Limits)}, container.Command, container.Args)
		for _, variable := range container.Env {
			parts = append(parts, variable.Name, variable.Value)
		}
	}
	return parts
}
