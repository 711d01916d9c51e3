package oracle

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/oracle/oci-go-sdk/v65/devops"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

const agentFormat = 1

// agentRecord stands in for the job definitions that Container Instances lack.
type agentRecord struct {
	Format int                `json:"format"`
	Jobs   map[string]sdk.Job `json:"jobs"`
}

func (e *environment) SetAgent(ctx context.Context, spec sdk.AgentSpec, setup sdk.Setup) error {
	if spec.Cron != "" {
		return fmt.Errorf("%w: the oracle backend has no schedule", sdk.ErrUnsupported)
	}
	record := agentRecord{agentFormat, map[string]sdk.Job{"run": spec.Run, "update": spec.Update}}
	for _, job := range record.Jobs {
		if _, err := e.containerFor(job, logFolder); err != nil {
			return err
		}
	}
	if err := e.checkNoRival(ctx); err != nil {
		return err
	}
	wanted, err := json.Marshal(record)
	if err != nil {
		return err
	}
	operation := sdk.Operation{Verb: sdk.VerbUpdate, Kind: "agent jobs", Name: agentKey}
	stored, err := e.read(ctx, agentKey)
	switch {
	case notFound(err):
		operation.Verb = sdk.VerbCreate
	case err != nil:
		return err
	case bytes.Equal(stored, wanted):
		return nil
	}
	return setup.Do(operation, func() error {
		_, err := e.Put(ctx, agentKey, bytes.NewReader(wanted), sdk.Condition{})
		return err
	})
}

func (e *environment) StartAgent(ctx context.Context, command string, args []string) (string, error) {
	stored, err := e.read(ctx, agentKey)
	if err != nil {
		return "", fmt.Errorf("the agent jobs, which `terrace bootstrap` creates: %w", err)
	}
	var record agentRecord
	if json.Unmarshal(stored, &record) != nil || record.Format != agentFormat {
		return "", fmt.Errorf("%s is damaged, or from another version of the plugin; `terrace bootstrap` writes it anew", agentKey)
	}
	job, known := record.Jobs[command]
	if !known {
		return "", fmt.Errorf("the agent has a job for run and one for update, but none for %q", command)
	}
	if len(args) > 0 {
		job.Args = args
	}
	id := time.Now().UTC().Format("20060102-150405-") + command + "-" + strings.ToLower(rand.Text()[:6])
	box, err := e.containerFor(job, logFolder+id+".log")
	if err != nil {
		return "", err
	}
	made, err := e.launch(ctx, e.instance("agent", id), box, job.Network)
	if err != nil {
		return "", err
	}
	return e.instanceURL(made), nil
}

// infralibProject returns the Infralib agent's DevOps project, or nil.
func (e *environment) infralibProject(ctx context.Context) (*resource, error) {
	projects := collection{page: func(ctx context.Context, page *string) ([]resource, *string, error) {
		listed, err := oci.Call(ctx, e.api.DevOps.ListProjects, devops.ListProjectsRequest{CompartmentId: &e.compartment, Name: new(e.devOpsProject()), Page: page})
		return each(listed.Items, func(p devops.ProjectSummary) resource {
			return summary(p.Id, p.Name, p.LifecycleState, p.FreeformTags, p.TimeCreated)
		}), listed.OpcNextPage, err
	}}
	return projects.find(ctx, e.devOpsProject())
}

func (e *environment) Rival(ctx context.Context) (string, error) {
	project, err := e.infralibProject(ctx)
	if project == nil {
		return "", err
	}
	for _, state := range []devops.BuildRunLifecycleStateEnum{
		devops.BuildRunLifecycleStateAccepted, devops.BuildRunLifecycleStateInProgress, devops.BuildRunLifecycleStateCanceling,
	} {
		runs, err := oci.Pages(func(page *string) ([]devops.BuildRunSummary, *string, error) {
			listed, err := oci.Call(ctx, e.api.DevOps.ListBuildRuns, devops.ListBuildRunsRequest{ProjectId: &project.ID, LifecycleState: state, Page: page})
			return listed.Items, listed.OpcNextPage, err
		})
		if err != nil {
			return "", err
		}
		if len(runs) > 0 {
			return fmt.Sprintf("the build run %s of the DevOps project %s is %s", optional.Value(runs[0].DisplayName), project.Name, state), nil
		}
	}
	return "", nil
}

func (e *environment) checkNoRival(ctx context.Context) error {
	rival, err := e.Rival(ctx)
	if rival != "" {
		return fmt.Errorf("%w: the Infralib agent is live: %s", sdk.ErrConflict, rival)
	}
	return err
}
