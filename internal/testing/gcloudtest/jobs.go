package gcloudtest

import (
	"path"
	"regexp"
	"strings"
	"time"

	"google.golang.org/api/run/v2"
)

const defaultRetries = 3

var isJobName = regexp.MustCompile(`^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$`).MatchString

func now() string { return time.Now().UTC().Format(time.RFC3339Nano) }

func (c *Cloud) runRoutes() []route {
	const api, all, one = "run", " /v2/(PROJECT/locations/*/jobs)", " /v2/(PROJECT/locations/*/jobs/*)"
	return []route{
		on("GET /v2/(PROJECT/locations/*/operations/*)", api, "run.operations.get", c.poll),
		on("GET"+one, api, "run.jobs.get", getter(c.Jobs)),
		on("GET"+all, api, "run.jobs.list", func(r *request) (found run.GoogleCloudRunV2ListJobsResponse, _ error) {
			found.Jobs, found.NextPageToken = page(r, below(c.Jobs, r.name))
			return found, nil
		}),
		on("POST"+all, api, "run.jobs.create", func(r *request) (*operation, error) {
			name := r.name + "/" + r.query("jobId")
			if c.Jobs[name] != nil {
				return nil, exists(name)
			}
			return c.storeJob(r, name, &run.GoogleCloudRunV2Job{CreateTime: now()})
		}),
		on("PATCH"+one, api, "run.jobs.update", func(r *request) (*operation, error) {
			if c.Jobs[r.name] == nil {
				return nil, notFound(r.name)
			}
			return c.storeJob(r, r.name, c.Jobs[r.name])
		}),
		on("DELETE"+one, api, "run.jobs.delete", c.deleteJob),
		on("POST"+one+":run", api, "run.jobs.run", c.runJob),
		on("GET"+one+"/executions", api, "run.executions.list", c.listExecutions),
		on("GET /v2/(PROJECT/locations/*/jobs/*/executions/*)", api, "run.executions.get", c.getExecution),
		on("POST /v2/(PROJECT/locations/*/jobs/*/executions/*):cancel", api, "run.executions.cancel", c.cancelExecution),
		on("POST /v2/entries:list", "logging", "logging.logEntries.list", c.listEntries),
	}
}

func (c *Cloud) storeJob(r *request, name string, former *run.GoogleCloudRunV2Job) (*operation, error) {
	job, err := decode[run.GoogleCloudRunV2Job](r)
	if err != nil {
		return nil, err
	}
	task := job.Template.Template
	if err := checkJob(path.Base(name), task); err != nil {
		return nil, err
	}
	if err := c.actAs(r.caller, task.ServiceAccount); err != nil {
		return nil, err
	}
	if image := task.Containers[0].Image; strings.Contains(image, "-docker.pkg.dev/"+Project+"/") {
		if err := c.authorize(r.caller, "artifactregistry.repositories.downloadArtifacts", image); err != nil {
			return nil, err
		}
	}
	if !strings.Contains(string(r.body), `"maxRetries"`) {
		task.MaxRetries = defaultRetries
	}
	job.Name, job.CreateTime, job.ExecutionCount, job.Reconciling = name, former.CreateTime, former.ExecutionCount, true
	c.Jobs[name] = job
	return c.begin(Parent+"/", func() error {
		job.Reconciling = false
		if image := task.Containers[0].Image; strings.Contains(image, "missing") {
			job.TerminalCondition = &run.GoogleCloudRunV2Condition{State: "CONDITION_FAILED"}
			return notFound("Image " + image)
		}
		return nil
	}), nil
}

func checkJob(name string, task *run.GoogleCloudRunV2TaskTemplate) error {
	if timeout, err := time.ParseDuration(task.Timeout); err != nil || timeout > 168*time.Hour || !isJobName(name) || len(task.Containers) != 1 {
		return invalid("the job %s needs a valid name, one container and a timeout of at most 168 hours", name)
	}
	if vpc := task.VpcAccess; vpc != nil && (len(vpc.NetworkInterfaces) != 1 || vpc.NetworkInterfaces[0].Network+vpc.NetworkInterfaces[0].Subnetwork == "") {
		return invalid("Direct VPC egress needs one interface, with a network or a subnetwork")
	}
	for _, variable := range task.Containers[0].Env {
		if len(variable.Value) > 32<<10 || strings.HasPrefix(variable.Name, "CLOUD_RUN_") {
			return invalid("the variable %s is too long or reserved", variable.Name)
		}
	}
	return nil
}

func (c *Cloud) deleteJob(r *request) (*operation, error) {
	if c.Jobs[r.name] == nil {
		return nil, notFound(r.name)
	}
	delete(c.Jobs, r.name)
	for _, e := range c.executions {
		if e.Job == r.name {
			e.DeleteTime = now()
			e.cancel()
		}
	}
	return c.begin(Parent+"/", succeed), nil
}
