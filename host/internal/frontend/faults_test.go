package frontend_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/frontend/steps"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/rollout"
	"github.com/terrace-iac/terrace/host/internal/rollout/rollouttest"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/faults"
	"github.com/terrace-iac/terrace/sdk"
)

func TestMain(m *testing.M) { rollouttest.Main(m) }

func TestARunSurvivesEveryFault(t *testing.T) {
	w := newWorld(t)
	expect.OK(t, w.Backend.SetParameter(t.Context(), "token", "a-secret-token"))
	w.Configure(step("net", "app", `shape: "{{ .output-custom.token }}"`))
	survive(w, "add net.item\n", "", world.run)
}

// The first release plans web and replaces net, with an approval. The second
// skips web, and changes the text of net but not its plan.
func TestAnUpdateSurvivesEveryFault(t *testing.T) {
	w := newWorld(t)
	w.Configure(step("web", "other", ""), step("net", "app", ""))
	w.run()
	w.Release("v1.1.0", app(square))
	w.Release("v1.2.0", app(square+"# reworded\n"))
	digest := w.Do(rollout.Request{Kind: rollout.Plan, PlansUpdate: true}, steps.Plan).Steps[1].Digest
	w.Answer("net", digest, true)
	survive(w, "replace net.item\n", digest, world.update)
}

// web reads net, and has nothing to destroy, so it goes without an attempt.
func TestADestroySurvivesEveryFault(t *testing.T) {
	w := newWorld(t)
	w.Release("v1.1.0", map[string]string{"modules/test/empty/main.tf": "variable \"prefix\" {}\nvariable \"value\" {}\n"})
	w.Configure(step("net", "app", ""), step("web", "empty", readsNet))
	w.run()
	survive(w, "destroy net.item\n", "", world.destroy)
}

// trial compares disturbed runs of a command with an undisturbed one.
type trial struct {
	start   world
	command func(world) rollouttest.Result
	want    map[string]string
	// approved is the digest of net's plan, if that has an approval.
	approved string
	// resumed holds the situations from which the command has been run again.
	resumed map[string]bool
}

// survive takes its cases from an undisturbed run, so a new call of the backend is a new case.
func survive(start world, effects, approved string, command func(world) rollouttest.Result) {
	t := start.T
	tr := &trial{start: start, command: command, approved: approved, resumed: map[string]bool{}}
	clean := world{start.Fork(t)}
	ended, trace, _ := tr.play(clean, faults.Plan{})
	expect.OK(t, ended.Err)
	expect.Equal(t, "effects", clean.Executor.Effects(), effects)
	tr.want = tr.remains(clean).Outcome()

	for _, at := range faults.Boundaries(trace) {
		tr.run("killed "+at, func(w world) { tr.kill(w, at) })
	}
	for _, at := range trace {
		if at.Is("read") || at.Is("before") {
			tr.run("failed "+at, func(w world) { tr.fail(w, at) })
		}
	}
	// terrace gets over most lost replies, so a run loses them all until one stops it.
	lost := slices.DeleteFunc(slices.Clone(trace), func(at faults.Moment) bool { return !at.Is("after") })
	for len(lost) > 0 {
		rest := lost[1:]
		tr.run("failed from "+lost[0], func(w world) {
			reached := tr.fail(w, lost...)
			rest = slices.DeleteFunc(rest, func(at faults.Moment) bool { return slices.Contains(reached, at) })
		})
		lost = rest
	}
}

func (tr *trial) run(name faults.Moment, test func(world)) {
	tr.start.T.Run(strings.ReplaceAll(string(name), "/", ":"), func(t *testing.T) { test(world{tr.start.Fork(t)}) })
}

func (tr *trial) remains(w world) faults.Remains {
	return faults.Remains{Before: tr.start.Backend.Objects(), Bucket: w.Backend.Objects(), Effects: w.Executor.Effects()}
}

// play runs the command under a referee. A killed command goes on, but reaches neither the backend nor a new apply.
func (tr *trial) play(w world, plan faults.Plan) (ended rollouttest.Result, trace []faults.Moment, killed bool) {
	var dead, diesInApply atomic.Bool
	referee := &faults.Referee{Plan: plan, Effects: w.Executor.Effects, KillNow: func() { dead.Store(true) }, KillInApply: func() { diesInApply.Store(true) }}
	w.Guard = func(backend sdk.Backend) sdk.Backend {
		return faults.Refereed(backend, func(call string) bool { return !dead.Load() && referee.Allows(call) })
	}
	w.Executor.BeforeApply = func(string) error {
		if dead.Load() {
			return errors.New("the host is dead")
		}
		// OpenTofu outlives the host.
		dead.Store(diesInApply.Load())
		return nil
	}
	ended = tr.command(w)
	w.Guard, w.Executor.BeforeApply = nil, nil
	w.endProcess()
	return ended, referee.Trace(), dead.Load()
}

// endProcess makes a lease that this process has left one of a process that is gone.
func (w world) endProcess() {
	const key, unusedPID = "terrace/lease.json", "2147483647"
	w.Backend.Set(key, regexp.MustCompile(`"pid": ?\d+`).ReplaceAllString(w.Backend.Objects()[key], `"pid": `+unusedPID))
}

func (tr *trial) kill(w world, at faults.Moment) {
	_, _, killed := tr.play(w, faults.Plan{Kill: at})
	expect.Equal(w.T, "the command came to that moment", killed || at.IsRenewal(), true)
	tr.resume(w)
}

// fail returns the moments that the command came to before it gave up, or ended.
func (tr *trial) fail(w world, calls ...faults.Moment) []faults.Moment {
	ended, trace, _ := tr.play(w, faults.Plan{Fail: calls})
	if !slices.Contains(trace, calls[0]) && !calls[0].IsRenewal() {
		w.T.Fatalf("the command never came to that call, but to %q", trace)
	}
	if ended.Err == nil {
		expect.Equal(w.T, "the end of a run that reported success", tr.remains(w).Outcome(), tr.want)
		return trace
	}
	expect.Text(w.T, "the errors", fmt.Sprint(ended.Err, ended.Steps), faults.ErrFailed.Error())
	if situation := tr.remains(w).Situation(); !tr.resumed[situation] {
		tr.resumed[situation] = true
		tr.resume(w)
	}
	return trace
}

// resume runs the command again, which must end as if nothing had happened.
func (tr *trial) resume(w world) {
	if tr.remains(w).NeedsNewApproval("net", tr.approved) {
		expect.Equal(w.T, "a run whose approval is spent", tr.command(w).Status, event.Waiting)
		expect.Equal(w.T, "what waits", w.Record("net").Waiting.Digest, tr.approved)
		expect.Equal(w.T, "effects of a spent approval", w.Executor.Effects(), "")
		w.Answer("net", tr.approved, true)
	}
	resumed := tr.command(w)
	expect.OK(w.T, resumed.Err)
	expect.Equal(w.T, "the status", resumed.Status, event.Succeeded)
	expect.Equal(w.T, "the end", tr.remains(w).Outcome(), tr.want)
}
