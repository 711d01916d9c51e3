package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/terrace-iac/terrace/internal/remote"
	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// A call gets restarts more than once, because a crash also fails the calls
	// that ran beside the guilty one. A hang costs time, and gets one.
	restartsAfterCrash = 2
	restartsAfterHang  = 1

	// slowFactor stretches the timeout for an engine, which waits for real resources.
	slowFactor = 15
)

// supervisor keeps one plugin running, and is the remote.Caller for it.
type supervisor struct {
	host *Host
	name string

	// lock guards the rest. It is a channel so that waiting can be cancelled.
	lock    chan struct{}
	binary  *binary
	current *process
	// broken is why the plugin never started. It spares each caller the same wait.
	broken error
}

func newSupervisor(host *Host, name string) *supervisor {
	return &supervisor{host: host, name: name, lock: make(chan struct{}, 1)}
}

func (s *supervisor) inTurn(ctx context.Context, work func() error) error {
	select {
	case s.lock <- struct{}{}:
		defer func() { <-s.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if s.host.children.lifetime.Err() != nil {
		return errClosed
	}
	if s.broken != nil {
		return s.broken
	}
	err := work()
	if err != nil && ctx.Err() == nil && s.current == nil {
		s.broken = err
	}
	return err
}

// chosen returns the binary, which is picked once.
func (s *supervisor) chosen(ctx context.Context) (chosen binary, err error) {
	err = s.inTurn(ctx, func() (err error) {
		if s.binary != nil {
			chosen = *s.binary
		} else {
			chosen, err = s.host.Installs.choose(ctx, s.name)
			if err == nil {
				s.binary = &chosen
			}
		}
		return err
	})
	return chosen, err
}

// acquire returns a live process, which the caller releases.
func (s *supervisor) acquire(ctx context.Context) (running *process, err error) {
	err = s.inTurn(ctx, func() (err error) {
		if s.current != nil {
			running = s.current
			if running.use() {
				return nil
			}
			if err := s.checkUnchanged(); err != nil {
				return err
			}
		}
		if running, err = s.host.children.launch(ctx, *s.binary); err != nil {
			return err
		}
		running.users = 1
		s.current = running
		s.host.recordUse(*s.binary)
		return nil
	})
	return running, err
}

// checkUnchanged holds a restart to the bytes that were first started.
func (s *supervisor) checkUnchanged() error {
	digest, err := FileDigest(s.binary.found.path)
	if err == nil && digest != s.binary.sha256 {
		err = fmt.Errorf("%s has changed since it was first started", s.binary.found.path)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be restarted: %w", s.binary, err)
	}
	return checkPermissions(s.binary.found)
}

// fault is a failure of the plugin itself, after which its process is replaced.
type fault struct {
	error
	restarts int
}

// Call implements remote.Caller.
func (s *supervisor) Call(ctx context.Context, call remote.Call, attempt func(context.Context, remote.Conn) error) error {
	return retry.Do(ctx, func() error {
		err := s.callWithRestarts(ctx, call, attempt)
		if errors.Is(err, sdk.ErrTryAgain) && call.Repeat != remote.Never {
			return retry.Later(err, 0)
		}
		return err
	})
}

func (s *supervisor) callWithRestarts(ctx context.Context, call remote.Call, attempt func(context.Context, remote.Conn) error) error {
	var lastFault error
	for restarts := 0; ; restarts++ {
		running, err := s.acquire(ctx)
		if err != nil {
			return errors.Join(lastFault, err)
		}
		err = s.attempt(ctx, running, call, attempt)
		failed, faulty := errors.AsType[*fault](err)
		if !faulty {
			return err
		}
		if call.Repeat != remote.Always || restarts >= failed.restarts {
			return failed.error
		}
		lastFault = failed.error
		s.host.options.Logger.Warn(fmt.Sprintf("%s failed in %s, and is restarted", s.binary, call.Name))
		s.host.options.Logger.Debug(failed.Error())
	}
}

// attempt makes the call once, and releases the process.
func (s *supervisor) attempt(ctx context.Context, running *process, call remote.Call, attempt func(context.Context, remote.Conn) error) error {
	limit := s.host.options.Timeout
	if call.Slow {
		limit *= slowFactor
	}
	watched, stop := running.watch(ctx, limit)
	err := remote.DecodeError(watched, attempt(watched, running))
	hung := err != nil && errors.Is(context.Cause(watched), errHung)
	stop()

	crashed := errors.Is(err, remote.ErrCrashed) || errors.Is(err, remote.ErrDisconnected)
	if !hung && !crashed {
		running.release()
		if errors.Is(err, remote.ErrMissingCall) {
			return fmt.Errorf("%w: %s lacks the capability %s; upgrade the plugin", sdk.ErrUnsupported, s.binary, call.Name)
		}
		return err
	}
	running.retire()
	defer running.release()
	if s.host.children.lifetime.Err() != nil {
		return errClosed
	}
	what, fix, restarts := fmt.Sprintf("crashed in %s (%v)", call.Name, err), "", restartsAfterCrash
	if hung {
		what, restarts = fmt.Sprintf("hung in %s: no sign of life for %s", call.Name, limit), restartsAfterHang
		fix = "if it is only slow, raise " + TimeoutEnv
	} else if running.exitsWithin(2 * outputGrace) { // The wait also lets its last words arrive.
		what = fmt.Sprintf("crashed in %s (%s)", call.Name, running.howItEnded())
	}
	if call.Repeat != remote.Always {
		what += ", which may have taken effect and is not repeated"
	}
	return &fault{running.log.explain(fmt.Sprintf("%s %s", s.binary, what), fix), restarts}
}
