package gcloudtest

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"google.golang.org/api/logging/v2"
	"google.golang.org/api/run/v2"

	"github.com/terrace-iac/terrace/internal/testing/jobtest"
)

// Execution is a run of a job, even of one that is deleted.
type Execution struct {
	run.GoogleCloudRunV2Execution
	// Log is set once it has ended.
	Log string
}

type execution struct {
	Execution
	cancel context.CancelFunc
	done   chan struct{}
}

// Executions returns all so far, the oldest first.
func (c *Cloud) Executions() (all []Execution) {
	c.With(func(*State) {
		for _, e := range c.executions {
			all = append(all, e.Execution)
		}
	})
	return all
}

// AwaitExecutions returns once none runs.
func (c *Cloud) AwaitExecutions() { c.drain(func(*execution) {}) }

func (c *Cloud) cancelAll() { c.drain(func(e *execution) { e.cancel() }) }

func (c *Cloud) drain(before func(*execution)) {
	for i := 0; i < len(c.Executions()); i++ {
		var e *execution
		c.With(func(*State) { e = c.executions[i] })
		before(e)
		<-e.done
	}
}

// Pend starts an execution of a job that stays pending until end is called.
func (c *Cloud) Pend(job string) (end func()) {
	var e *execution
	c.With(func(*State) { e = c.start(c.Jobs[Parent+"/jobs/"+job], nil, true) })
	return func() {
		e.cancel()
		<-e.done
	}
}

func (c *Cloud) runJob(r *request) (*operation, error) {
	asked, err := decode[run.GoogleCloudRunV2RunJobRequest](r)
	job := c.Jobs[r.name]
	live := slices.DeleteFunc(slices.Clone(c.executions), func(e *execution) bool { return e.CompletionTime != "" })
	switch {
	case err != nil:
		return nil, err
	case job == nil:
		return nil, notFound(r.name)
	case job.Reconciling || job.TerminalCondition != nil:
		return nil, invalid("the job is not ready")
	case len(live) >= c.Quota:
		return nil, refuse(http.StatusTooManyRequests, "Quota exceeded for running executions")
	}
	var overrides []*run.GoogleCloudRunV2EnvVar
	if asked.Overrides != nil {
		overrides = asked.Overrides.ContainerOverrides[0].Env
	}
	started := c.begin(Parent+"/", nil)
	started.Metadata, err = json.Marshal(c.start(job, overrides, c.Hold).GoogleCloudRunV2Execution)
	return started, err
}

func (c *Cloud) start(job *run.GoogleCloudRunV2Job, overrides []*run.GoogleCloudRunV2EnvVar, hold bool) *execution {
	job.ExecutionCount++
	name, task := fmt.Sprintf("%s-%d", path.Base(job.Name), c.next()), job.Template.Template
	ctx, cancel := context.WithCancel(context.Background())
	e := &execution{cancel: cancel, done: make(chan struct{})}
	e.Name, e.Job, e.Template, e.CreateTime, e.LogUri = job.Name+"/executions/"+name, job.Name, task, now(), "https://console.example/logs/"+name
	c.executions = append(c.executions, e)
	env := slices.Concat(c.ImageEnv, []string{"CLOUD_RUN_JOB=" + path.Base(job.Name), "CLOUD_RUN_EXECUTION=" + name})
	spent := c.Spent
	go func() {
		defer close(e.done)
		if hold {
			<-ctx.Done()
		}
		log, err := "", ctx.Err()
		for try := int64(0); ctx.Err() == nil && (try == 0 || err != nil && try <= task.MaxRetries); try++ {
			c.With(func(*State) {
				e.StartTime, e.RunningCount, e.RetriedCount = time.Now().Add(-spent).Format(time.RFC3339Nano), 1, try
			})
			log, err = c.runTask(ctx, task, spent, env, overrides)
		}
		c.With(func(*State) { e.end(log, err) })
	}()
	return e
}

func (e *execution) end(log string, err error) {
	completed := &run.GoogleCloudRunV2Condition{Type: "Completed", State: "CONDITION_SUCCEEDED"}
	e.SucceededCount = 1
	if err != nil {
		e.SucceededCount, completed.State, completed.Message = 0, "CONDITION_FAILED", err.Error()
	}
	e.Log, e.CompletionTime, e.RunningCount, e.Conditions = log, now(), 0, []*run.GoogleCloudRunV2Condition{completed}
}

var reference = regexp.MustCompile(`\$\$|\$\(\w+\)`)

func (c *Cloud) runTask(ctx context.Context, task *run.GoogleCloudRunV2TaskTemplate, spent time.Duration, env []string, overrides []*run.GoogleCloudRunV2EnvVar) (log string, err error) {
	box, err := jobtest.NewContainer()
	if err != nil {
		return "", err
	}
	defer box.Remove()
	metadata := c.metadataServer(task.ServiceAccount)
	defer metadata.Close()
	env = slices.Concat(env, []string{"GCE_METADATA_HOST=" + metadata.Listener.Addr().String()})
	container, values := task.Containers[0], map[string]string{"$$": "$"}
	for _, variable := range slices.Concat(container.Env, overrides) {
		env, values["$("+variable.Name+")"] = append(env, variable.Name+"="+variable.Value), variable.Value
	}
	words := slices.Concat(container.Command, container.Args)
	for i, word := range words {
		words[i] = reference.ReplaceAllStringFunc(word, func(text string) string { return cmp.Or(values[text], text) })
	}
	timeout, _ := time.ParseDuration(task.Timeout) // checkJob has seen it.
	ctx, cancel := context.WithTimeout(ctx, timeout-spent)
	defer cancel()
	status, err := box.Run(ctx, env, words[0], words[1:]...)
	if err == nil && status != 0 {
		err = fmt.Errorf("the task failed with exit code %d", status)
	}
	return box.Output(), err
}

func (c *Cloud) listExecutions(r *request) (found run.GoogleCloudRunV2ListExecutionsResponse, _ error) {
	if c.Jobs[r.name] == nil {
		return found, notFound(r.name)
	}
	for _, e := range slices.Backward(c.executions) {
		if e.Job == r.name && e.DeleteTime == "" {
			found.Executions = append(found.Executions, &e.GoogleCloudRunV2Execution)
		}
	}
	return found, nil
}

func (c *Cloud) getExecution(r *request) (*run.GoogleCloudRunV2Execution, error) {
	for _, e := range c.executions {
		if e.Name == r.name && e.DeleteTime == "" {
			return &e.GoogleCloudRunV2Execution, nil
		}
	}
	return nil, notFound(r.name)
}

func (c *Cloud) cancelExecution(r *request) (*operation, error) {
	for _, e := range c.executions {
		if e.Name == r.name && e.CompletionTime == "" {
			e.CancelledCount = 1
			e.cancel()
			return c.begin(Parent+"/", succeed), nil
		}
	}
	return nil, invalid("%s is not running", r.name)
}

// listEntries begins with an empty page, as a search that is not done yet does.
func (c *Cloud) listEntries(r *request) (found logging.ListLogEntriesResponse, _ error) {
	asked, err := decode[logging.ListLogEntriesRequest](r)
	if err != nil || asked.PageToken == "" {
		found.NextPageToken = "more"
		return found, err
	}
	for _, e := range c.executions {
		if strings.Contains(asked.Filter, `labels."run.googleapis.com/execution_name"="`+path.Base(e.Name)+`"`) {
			for line := range strings.Lines(e.Log) {
				found.Entries = append(found.Entries, &logging.LogEntry{TextPayload: strings.TrimSuffix(line, "\n")})
			}
		}
	}
	if asked.OrderBy == "timestamp desc" {
		slices.Reverse(found.Entries)
	}
	found.Entries = found.Entries[:min(len(found.Entries), int(asked.PageSize))]
	return found, nil
}
