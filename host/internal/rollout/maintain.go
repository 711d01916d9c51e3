package rollout

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// ExitError is the failure of the program that Exec ran.
type ExitError struct{ Code int }

func (e *ExitError) Error() string {
	return fmt.Sprintf("the command ended with exit status %d", e.Code)
}

// Exec runs OpenTofu in the prepared folder of the one step in Options.Steps, under
// the lease. With no stdout, its output becomes events.
func (r *Rollout) Exec(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		if err := r.checkSteering(); err != nil {
			return err
		}
		w, err := r.lockStored(ctx)
		if err != nil {
			return err
		}
		b := r.storedBench(r.Steps[0], 0)
		if !config.RunsTool(b.result.Type) {
			return fmt.Errorf("%s is no OpenTofu step, so there is nothing to run there", b.name())
		}
		err = b.exec(ctx, w.turn(b.name()), args, stdin, stdout, stderr)
		b.settle(ctx, event.Succeeded, err)
		return err
	})
}

func (b *bench) exec(ctx context.Context, configured *turn, args []string, stdin io.Reader, stdout, stderr io.Writer) error {
	packed, _, err := b.bundleOf(ctx, configured)
	if err != nil {
		return err
	}
	args, pushed, err := b.preparePush(ctx, args)
	if err != nil {
		return err
	}
	before, err := b.stateVersion(ctx)
	if err != nil {
		return err
	}
	if err := b.open(ctx, packed); err != nil {
		return err
	}
	b.phase("")
	if stdout == nil {
		// It may print the whole state, which has no place in a stored log.
		lines := b.env.Secrets.Writer(b.log.publish)
		defer lines.Close()
		stdout, stderr = lines, lines
	}
	code, err := b.session.Exec(ctx, args, stdin, stdout, stderr)
	if err == nil && code == 0 {
		err = pushed()
	}
	if err != nil {
		return err
	}
	if after, err := b.stateVersion(ctx); err != nil {
		return err
	} else if after != before && after != "" {
		if err := b.refreshOutputs(ctx); err != nil {
			return err
		}
		if err := b.recordOutputs(ctx); err != nil {
			return err
		}
	}
	if code != 0 {
		return &ExitError{code}
	}
	return nil
}

// Forget drops the records of the one step in Options.Steps, and leaves its
// resources and its state as they are.
func (r *Rollout) Forget(ctx context.Context) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) (err error) {
		name := r.Steps[0]
		if r.records, err = r.env.Records(ctx, nil); err != nil {
			return err
		}
		if err := r.checkForgettable(ctx, name); err != nil {
			return err
		}
		if err := r.lock(ctx); err != nil {
			return err
		}
		if err := r.checkForgettable(ctx, name); err != nil {
			return err
		}
		return r.forget(ctx, name)
	})
}

func (r *Rollout) forget(ctx context.Context, name string) error {
	if err := r.removeFolders(ctx, name); err != nil {
		return err
	}
	if err := r.writer.Drop(ctx, r.records, name); err != nil {
		return err
	}
	r.bus.Notice(fmt.Sprintf("Forgot %s. Its resources and its OpenTofu state are untouched.", name))
	return nil
}

// checkForgettable keeps a working step from losing its versions, after which
// it would jump to the newest release.
func (r *Rollout) checkForgettable(ctx context.Context, name string) error {
	deployed := slices.DeleteFunc(r.records.Names(), func(name string) bool { return !r.records.Deployed(name) })
	if r.env.Config.Step(name) == nil {
		return environment.CheckSteps([]string{name}, deployed)
	}
	if !r.records.Deployed(name) {
		return fmt.Errorf("%s was never applied, so there is nothing to forget", name)
	}
	b := r.storedBench(name, 0)
	if version, err := b.stateVersion(ctx); err != nil || version == "" && b.result.Type == config.TypeTerraform {
		return err
	}
	return fmt.Errorf("%s is still in the config; take it out and run once before you forget it, or remove its resources with `terrace destroy --steps %[1]s %s`", name, r.Target)
}
