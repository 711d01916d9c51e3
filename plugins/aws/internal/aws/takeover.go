package aws

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	cbtypes "github.com/aws/aws-sdk-go-v2/service/codebuild/types"
	schedulertypes "github.com/aws/aws-sdk-go-v2/service/scheduler/types"
	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/sdk"
)

// infralibSource feeds each pipeline of the Infralib agent, so none can run without it.
const infralibSource = "agent-source.zip"

func (e *environment) Rival(ctx context.Context) (string, error) {
	if used, err := e.infralibRanInCloud(ctx); !used {
		return "", err
	}
	schedule, err := e.findSchedule(ctx, e.infralibSchedule())
	if err != nil {
		return "", err
	}
	if schedule != nil && schedule.State != schedulertypes.ScheduleStateDisabled && strings.Contains(aws.ToString(optional.Value(schedule.Target).Arn), ":codepipeline:") {
		return fmt.Sprintf("the Infralib agent's schedule %s, %s", e.infralibSchedule(), aws.ToString(schedule.ScheduleExpression)), nil
	}
	return e.liveExecution(ctx)
}

func (e *environment) infralibRanInCloud(ctx context.Context) (bool, error) {
	_, err := e.Stat(ctx, infralibSource)
	if errors.Is(err, sdk.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// infralibAgent is what is left of the Infralib agent's own jobs.
type infralibAgent struct {
	scheduled           bool
	pipelines, projects []string
}

func (a infralibAgent) exists() bool { return a.scheduled || len(a.pipelines)+len(a.projects) > 0 }

func (e *environment) findInfralibAgent(ctx context.Context) (agent infralibAgent, err error) {
	looks, ctx := errgroup.WithContext(ctx)
	looks.Go(func() error {
		schedule, err := e.findSchedule(ctx, e.infralibSchedule())
		agent.scheduled = schedule != nil
		return err
	})
	looks.Go(func() (err error) {
		agent.pipelines, err = e.ownPipelines(ctx, e.infralibAgents())
		return err
	})
	looks.Go(func() error {
		projects, err := e.projectsNamed(ctx, e.infralibAgents()...)
		for _, project := range slices.DeleteFunc(projects, func(project cbtypes.Project) bool { return !e.usesBuildRole(project) }) {
			agent.projects = append(agent.projects, aws.ToString(project.Name))
		}
		return err
	})
	err = looks.Wait()
	return agent, err
}

// replaceInfralibAgent removes the Infralib agent's schedule and its own two
// jobs. Its roles and the jobs of its steps stay, for the way back.
func (e *environment) replaceInfralibAgent(ctx context.Context, takeOver bool, setup sdk.Setup) error {
	agent, err := e.findInfralibAgent(ctx)
	if err != nil {
		return err
	}
	if !agent.exists() {
		return nil
	}
	if !takeOver {
		return fmt.Errorf("%w: the Infralib agent's jobs or schedule are still set up for %s; `terrace bootstrap` replaces them", sdk.ErrConflict, e.prefix)
	}
	if err := e.refuseLiveExecution(ctx); err != nil {
		return err
	}
	if agent.scheduled {
		if err := e.removeSchedule(ctx, e.infralibSchedule(), setup); err != nil {
			return err
		}
		// It may have fired since the look above.
		if err := e.refuseLiveExecution(ctx); err != nil {
			return err
		}
	}
	return e.deleteJobs(ctx, agent.pipelines, agent.projects, setup)
}

func (e *environment) refuseLiveExecution(ctx context.Context) error {
	live, err := e.liveExecution(ctx)
	if live != "" {
		return fmt.Errorf("%w: %s has not ended; wait for it, or reject its approval if it waits for one", sdk.ErrConflict, live)
	}
	return err
}

func (e *environment) deleteJobs(ctx context.Context, pipelines, projects []string, setup sdk.Setup) error {
	for _, name := range pipelines {
		if err := e.deletePipeline(ctx, name, setup); err != nil {
			return err
		}
	}
	for _, name := range projects {
		if err := e.deleteProject(ctx, name, setup); err != nil {
			return err
		}
	}
	return nil
}
