package gcloudtest

import (
	"google.golang.org/api/clouddeploy/v1"
	"google.golang.org/api/cloudscheduler/v1"
	"google.golang.org/api/run/v2"
	"google.golang.org/api/storage/v1"
)

// InstallInfralib makes the resources that the Infralib agent has for an
// environment with a schedule. It returns the bucket, which is empty.
func (c *Cloud) InstallInfralib(prefix string, steps ...string) (bucket string) {
	c.t.Helper()
	bucket, identity := prefix+"-"+Project+"-"+Location, prefix+"-agent-"+Location
	c.Enable("secretmanager", "compute", "cloudresourcemanager", "run", "container", "dns", "clouddeploy", "certificatemanager", "cloudscheduler", "iam")
	c.AddAccount(identity, "roles/editor", "roles/iam.securityAdmin", "roles/secretmanager.secretAccessor")
	c.AddBucket(&storage.Bucket{Name: bucket, Versioning: &storage.BucketVersioning{Enabled: true}, IamConfiguration: &storage.BucketIamConfiguration{
		UniformBucketLevelAccess: &storage.BucketIamConfigurationUniformBucketLevelAccess{Enabled: true},
	}})
	c.With(func(*State) {
		jobs := []string{"agent-run", "agent-update"}
		for _, step := range steps {
			jobs = append(jobs, step+"-plan", step+"-apply", step+"-plan-destroy", step+"-apply-destroy")
			name := Parent + "/deliveryPipelines/" + prefix + "-" + step
			c.Pipelines[name] = &clouddeploy.DeliveryPipeline{Name: name, SerialPipeline: &clouddeploy.SerialPipeline{
				Stages: []*clouddeploy.Stage{{TargetId: prefix + "-plan"}, {TargetId: prefix + "-apply"}},
			}}
		}
		for _, job := range jobs {
			name := Parent + "/jobs/" + prefix + "-" + job
			c.Jobs[name] = &run.GoogleCloudRunV2Job{Name: name, CreateTime: "2020-01-01T00:00:00Z", Template: &run.GoogleCloudRunV2ExecutionTemplate{
				Template: &run.GoogleCloudRunV2TaskTemplate{ServiceAccount: Email(identity)},
			}}
		}
		for _, target := range []string{"plan", "apply"} {
			name := Parent + "/targets/" + prefix + "-" + target
			c.Targets[name] = &clouddeploy.Target{Name: name, ExecutionConfigs: []*clouddeploy.ExecutionConfig{{ServiceAccount: Email(identity)}}}
		}
		name := "projects/" + Project + "/locations/europe-west1/jobs/" + prefix + "-agent-update"
		c.Schedules[name] = &cloudscheduler.Job{Name: name, Schedule: "0 6 * * *", State: "ENABLED", HttpTarget: &cloudscheduler.HttpTarget{
			HttpMethod: "POST", Uri: "https://run.googleapis.com/v2/" + Parent + "/jobs/" + prefix + "-agent-update:run",
			OauthToken: &cloudscheduler.OAuthToken{ServiceAccountEmail: Email(identity)},
		}}
	})
	return bucket
}
