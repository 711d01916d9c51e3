package rollout

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/executor"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/host/internal/tools"
	"github.com/terrace-iac/terrace/internal/clock"
)

// stepSession is a step's dealings with the executor: its log, its tool and its time limit.
type stepSession struct {
	rollout  *Rollout
	executor executor.Executor
	// result is the step's, and gets its log, its job and its plan.
	result   *event.StepResult
	readOnly bool
	// writer is set under the lease.
	writer *ledger.Writer
	// limit, if set, is how long the step may work, and worked how long it has.
	limit, worked time.Duration

	log     *stepLog
	current executor.Session
	// These describe the last session, and outlast it.
	choice       tools.Choice
	ran          worker.Versions
	providerLock ledger.ProviderLock
	folder       string
}

func (s *stepSession) phase(name string) {
	s.rollout.Events.Publish(event.Event{Type: event.Phase, Step: s.result.Name, Text: name})
}

func (s *stepSession) warn(text string) { s.rollout.WarnOfStep(s.result.Name, text) }

// tool names the tool and the version that made the last plan.
func (s *stepSession) tool() string { return strings.TrimSpace(s.ran.Tool + " " + s.ran.ToolVersion) }

// open completes the work with the step's log, tool and logins.
func (s *stepSession) open(ctx context.Context, work executor.Work, prepared Prepared) (err error) {
	if s.log == nil {
		if s.log, err = s.rollout.openLog(work.Step); err != nil {
			return err
		}
		s.result.Log = s.log.path
	}
	if work.Bundle != nil && config.RunsTool(work.Bundle.Type) {
		if s.choice, err = s.rollout.Tools.Ready(ctx, work.Step, prepared.Tool); err != nil {
			return err
		}
		fmt.Fprintln(s.log, "terrace: running", s.choice)
	}
	if prepared.Logins != nil {
		if work.Logins, err = prepared.Logins(ctx); err != nil {
			return err
		}
	}
	work.Tool, work.ReadOnly, work.Writer = s.choice, s.readOnly, s.writer
	work.Watcher = executor.Watcher{Log: s.log, Phase: s.phase, Warn: s.warn, Link: func(url string) {
		s.result.Job = url
		fmt.Fprintln(s.log, "terrace: job", url)
	}}
	if s.current, err = s.executor.Open(ctx, work); err != nil {
		return err
	}
	s.folder = s.current.Folder()
	return nil
}

func (s *stepSession) plan(ctx context.Context, options worker.PlanOptions, want tools.Want) (*plan.Plan, error) {
	planned, err := s.current.Plan(ctx, options)
	s.ran.Findings = s.current.Versions().Findings
	if err != nil {
		return nil, err
	}
	kept := s.current.ProviderLock()
	s.ran, s.providerLock = s.current.Versions(), ledger.ProviderLock{Constraints: kept.Constraints, Content: string(kept.Content)}
	// A version manager's script can choose by the folder.
	if ran := s.ran.ToolVersion; want.Version != "" && ran != "" && ran != want.Version {
		return nil, diag.Errorf(want.Pos, "add that version with `terrace tool add`", "version %s is asked for, but the plan was made by %s", want.Version, s.tool())
	}
	s.result.Plan, s.result.Changes = planned, planned.Counts()
	s.log.writePlan(planned)
	return planned, nil
}

// task publishes the start and the end of a plan or an apply, and interrupts it at the step's limit.
func (s *stepSession) task(ctx context.Context, apply, destroy bool, work func(context.Context) (*plan.Plan, error)) error {
	started := event.Task{Apply: apply, Destroy: destroy, StepType: s.result.Type, Release: s.result.Release}
	s.rollout.Events.Publish(event.Event{Type: event.TaskStarted, Step: s.result.Name, Task: &started})
	finished := started
	var err error
	finished.Plan, err = s.withinLimit(ctx, work)
	if err != nil {
		finished.Error = s.rollout.Env.Secrets.String(err.Error())
	}
	s.rollout.Events.Publish(event.Event{Type: event.TaskFinished, Step: s.result.Name, Task: &finished})
	return err
}

func (s *stepSession) withinLimit(ctx context.Context, work func(context.Context) (*plan.Plan, error)) (*plan.Plan, error) {
	if s.limit == 0 {
		return work(ctx)
	}
	began := time.Now()
	overdue := fmt.Errorf("interrupted at its timeout of %s; the same command resumes the work", s.limit)
	ctx, cancel := clock.CancelAfter(ctx, s.limit-s.worked, overdue)
	defer cancel()
	planned, err := work(ctx)
	s.worked += time.Since(began)
	if err != nil && errors.Is(context.Cause(ctx), overdue) {
		return nil, fmt.Errorf("%w\n%w", overdue, err)
	}
	return planned, err
}

// close frees the step's folder. The log stays open.
func (s *stepSession) close() {
	if s.current == nil {
		return
	}
	if err := s.current.Close(); err != nil {
		s.warn(err.Error())
	}
	s.current = nil
}

// closeLog ends the log with the step's status, and hands it to save unless that is nil.
func (s *stepSession) closeLog(ctx context.Context, save func(context.Context, string, []byte) error) error {
	if s.log == nil {
		return nil
	}
	content, err := s.log.close(fmt.Sprintf("terrace: %s\n%s", s.result.Status, s.result.Error), s.rollout.Env.Secrets)
	s.log = nil
	if err != nil {
		return err
	}
	if save == nil {
		return nil
	}
	return save(ctx, s.result.Name, content)
}
