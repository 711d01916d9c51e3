package plugin

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/terrace-iac/terrace/internal/remote"
	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

var faultsInACall = map[string][]string{
	"exit":            {"crashed in", "exit status 3"},
	"panic":           {"crashed in", "panic: in the call"},
	"panic-elsewhere": {"crashed in", "panic: in a goroutine"},
	"hang":            {"hung in", "last words with ***", TimeoutEnv},
	"freeze":          {"hung in", "last words with ***"},
}

func TestASafeCallIsRepeatedOnARestartedPlugin(t *testing.T) {
	for fault := range faultsInACall {
		t.Run(fault, func(t *testing.T) {
			f := newFaulty(t)
			environment := f.open(f.host(Options{Timeout: shortTimeout}))
			f.order("Prepare", fault)
			expect.OK(t, environment.Prepare(t.Context(), sdk.Setup{}))
			f.wantEvents("start Open Prepare start Open Prepare")
		})
	}
}

func TestAnUnsafeCallIsNeverRepeated(t *testing.T) {
	for fault, phrases := range faultsInACall {
		t.Run(fault, func(t *testing.T) {
			f := newFaulty(t)
			environment := f.open(f.host(Options{Timeout: shortTimeout}))
			f.order("Put", fault)
			_, err := environment.Put(t.Context(), "lease", strings.NewReader("mine"), sdk.Condition{Absent: true})
			wantMessage(t, err, append(phrases, "plugin faulty 1.0.0", "conditional Put", "may have taken effect", "its log ends with")...)
			if strings.Contains(err.Error(), "s3cret") || strings.Contains(err.Error(), "rpc error") {
				t.Errorf("got %v", err)
			}
			// The next call finds a new process, and the write that did take effect.
			_, err = environment.Stat(t.Context(), "lease")
			expect.OK(t, err)
			f.wantEvents("start Open Put start Open")
		})
	}
}

func TestApplyAndNotifyAreNotRepeatedButPlanIs(t *testing.T) {
	f := newFaulty(t)
	ctx, host := t.Context(), f.host(Options{})
	engine, err := host.Engine(ctx, "faulty")
	expect.OK(t, err)
	notifier, err := host.Notifier(ctx, "faulty")
	expect.OK(t, err)
	receiver, err := notifier.Open(ctx, nil)
	expect.OK(t, err)
	for _, call := range []string{"Plan", "Apply", "Notify"} {
		f.order(call, "exit")
	}
	plan, err := engine.Plan(ctx, sdk.Step{}, io.Discard)
	if err != nil || len(plan.Changes) != 1 {
		t.Fatalf("Plan = %+v, %v", plan, err)
	}
	_, err = engine.Apply(ctx, sdk.Step{}, plan, io.Discard)
	wantMessage(t, err, "crashed in Apply", "last words with ***")
	wantMessage(t, receiver.Notify(ctx, sdk.Notification{}), "crashed in Notify")
	f.wantEvents("start Plan start Plan Apply start Notify")

	f.order("Notify", "busy")
	expect.OK(t, receiver.Notify(ctx, sdk.Notification{}))
	f.order("Apply", "busy")
	if _, err := engine.Apply(ctx, sdk.Step{}, plan, io.Discard); !errors.Is(err, sdk.ErrTryAgain) {
		t.Errorf("got %v", err)
	}
	f.wantEvents("start Plan start Plan Apply start Notify start Notify Notify Apply")
}

func TestRepeatsAreBounded(t *testing.T) {
	for fault, want := range map[string]string{
		"exit": "start Open Prepare start Open Prepare start Open Prepare",
		"hang": "start Open Prepare start Open Prepare",
	} {
		t.Run(fault, func(t *testing.T) {
			f := newFaulty(t)
			environment := f.open(f.host(Options{Timeout: shortTimeout}))
			f.order("Prepare", fault+" always")
			wantMessage(t, environment.Prepare(t.Context(), sdk.Setup{}))
			f.wantEvents(want)
		})
	}
}

func TestACallIsRepeatedUntilThePluginOrTheRuleGivesUp(t *testing.T) {
	t.Setenv(retry.LimitEnv, "300ms")
	f := newFaulty(t)
	environment := f.open(f.host(Options{}))
	f.order("Prepare", "gave-up always")
	wantMessage(t, environment.Prepare(t.Context(), sdk.Setup{}), "asks for a pause of 1h")
	f.wantEvents("start Open Prepare")

	f.order("Prepare", "busy always")
	err := environment.Prepare(t.Context(), sdk.Setup{})
	expect.Equal(t, "the kinds of error", errors.Is(err, sdk.ErrTryAgain) && errors.Is(err, retry.ErrGaveUp), true)
}

func TestStreamsResumeAfterACrash(t *testing.T) {
	f := newFaulty(t)
	environment := f.open(f.host(Options{}))
	content := make([]byte, 6<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content)
	f.order("Put", "exit")
	_, err := environment.Put(t.Context(), "large", bytes.NewReader(content), sdk.Condition{})
	expect.OK(t, err)
	f.order("Get", "exit")
	reader, _, err := environment.Get(t.Context(), "large")
	expect.OK(t, err)
	defer reader.Close()
	if got, err := io.ReadAll(reader); err != nil || !bytes.Equal(got, content) {
		t.Errorf("read %d bytes of %d: %v", len(got), len(content), err)
	}
	f.wantEvents("start Open Put start Open Put Get start Open Get")

	// What cannot be read again must not be stored in part.
	f.order("Put", "exit")
	_, err = environment.Put(t.Context(), "large", bytes.NewBuffer(content), sdk.Condition{})
	wantMessage(t, err, "not repeated")
}

// The healthy calls outlast the timeout, because they last longer than the hung one.
func TestAHangSparesHealthyWorkOnTheSameProcess(t *testing.T) {
	f := newFaulty(t)
	ctx, host := t.Context(), f.host(Options{Timeout: shortTimeout})
	environment := f.open(host)
	engine, err := host.Engine(ctx, "faulty")
	expect.OK(t, err)
	_, err = environment.Put(ctx, "large", bytes.NewReader(make([]byte, 32<<20)), sdk.Condition{})
	expect.OK(t, err)
	unread, _, err := environment.Get(ctx, "large")
	expect.OK(t, err)
	defer unread.Close()

	f.order("Prepare", "work")
	f.order("Apply", "work")
	var healthy sync.WaitGroup
	var prepareErr, applyErr error
	healthy.Go(func() { prepareErr = environment.Prepare(ctx, sdk.Setup{}) })
	healthy.Go(func() { _, applyErr = engine.Apply(ctx, sdk.Step{}, sdk.Plan{}, io.Discard) })
	f.await("Prepare")
	f.await("Apply")
	f.order("Put", "hang")
	_, err = environment.Put(ctx, "lease", strings.NewReader("mine"), sdk.Condition{Absent: true})
	wantMessage(t, err, "hung in")

	f.order("release", "")
	healthy.Wait()
	_, readErr := io.Copy(io.Discard, unread)
	expect.OK(t, errors.Join(prepareErr, applyErr, readErr))
	if events := strings.Join(f.events(), " "); strings.Count(events, "start") != 1 || strings.Contains(events, "cancelled") {
		t.Errorf("a healthy call was broken off: %s", events)
	}
	eventually(t, "the hung process is killed after its last call", func() bool { return len(f.survivors()) == 0 })
}

func TestACancelledCallLeavesThePluginRunning(t *testing.T) {
	f := newFaulty(t)
	first, cancel := context.WithCancel(t.Context())
	host := f.host(Options{})
	_, err := host.Backend(first, "faulty")
	expect.OK(t, err)
	environment := f.open(host)
	f.order("Prepare", "work")
	result := make(chan error)
	go func() { result <- environment.Prepare(first, sdk.Setup{}) }()
	f.await("Prepare")
	cancel()
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	f.await("cancelled")
	expect.OK(t, environment.Prepare(t.Context(), sdk.Setup{}))
	f.wantEvents("start Open Prepare cancelled Prepare")
}

func TestARestartRefusesAChangedBinary(t *testing.T) {
	f := newFaulty(t)
	content, err := os.ReadFile(filepath.Join(f.binDir, "terrace-plugin-faulty"))
	expect.OK(t, err)
	path := writeBinary(t, t.TempDir(), "terrace-plugin-faulty", string(content))
	environment := f.open(f.host(Options{Dirs: []string{filepath.Dir(path)}}))
	expect.OK(t, os.Remove(path))
	writeBinary(t, filepath.Dir(path), "terrace-plugin-faulty", string(content)+"x")
	f.order("Prepare", "exit")
	wantMessage(t, environment.Prepare(t.Context(), sdk.Setup{}), "crashed in Prepare", "has changed since it was first started")
	f.wantEvents("start Open Prepare")
}

func TestWhatAPluginLacksIsAMissingCapability(t *testing.T) {
	f := newFaulty(t)
	host := f.host(Options{})
	_, kindErr := host.Source(t.Context(), "faulty://somewhere")
	wantMessage(t, kindErr, "plugin faulty 1.0.0 is no source")
	f.wantEvents("")

	// To a plugin that serves no source, these calls are those of a newer host.
	f.open(host)
	_, callErr := remote.Source(host.supervisors["faulty"]).Open(t.Context(), sdk.SourceConfig{})
	wantMessage(t, callErr, "plugin faulty 1.0.0 lacks the capability Open", "upgrade the plugin")
	if !errors.Is(kindErr, sdk.ErrUnsupported) || !errors.Is(callErr, sdk.ErrUnsupported) {
		t.Errorf("got %v and %v", kindErr, callErr)
	}
}
