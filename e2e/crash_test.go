package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
)

func TestARunSurvivesEveryFault(t *testing.T) {
	s := newSite(t, "run")
	s.releaseNoted("v1.1.0", "round")
	s.ok("add-custom", "--cloud", "local", "--key", "token", "--value", "a-secret-token")
	s.configure(step("net", "noted", `value: "{{ .output-custom.token }}"`))
	s.mark()
	s.survive("made dev-net-m round at v1.1.0\n", "")
}

// The first release plans web and replaces net, with an approval. The second
// skips web, and changes the text of net but not its plan.
func TestAnUpdateSurvivesEveryFault(t *testing.T) {
	s := newSite(t, "update")
	s.releaseNoted("v1.1.0", "round")
	s.configure(step("web", "other", ""), step("net", "noted", ""))
	s.ok("run")
	s.releaseNoted("v1.2.0", "square")
	s.releaseNoted("v1.3.0", "square")
	digest := s.plan("--update").Steps[1].Digest
	s.ok("approve", "net", digest)
	s.mark()
	s.survive("destroyed dev-net-m round\nmade dev-net-m square at v1.2.0\n", digest)
}

// web reads net, and has nothing to destroy, so it goes without an attempt.
func TestADestroySurvivesEveryFault(t *testing.T) {
	s := newSite(t, "destroy", "--yes")
	s.releaseNoted("v1.1.0", "round")
	s.release("v1.2.0", map[string]string{"modules/test/empty/main.tf": "variable \"prefix\" {}\nvariable \"value\" {}\n"})
	s.configure(step("net", "noted", ""), step("web", "empty", readsNet))
	s.ok("run")
	s.mark()
	s.survive("destroyed dev-net-m round\n", "")
}

func TestRepeatingACommandLeavesNoneOfItsApprovalsStanding(t *testing.T) {
	s := newSite(t)
	s.releaseNoted("v1.1.0", "round")
	s.configure(step("net", "noted", "", "manual_approve_run: always"))
	digest := s.plan().Steps[0].Digest
	s.args = []string{"run", "--approve", "net=" + digest}
	killed, _ := s.play(faults{kill: "before Put state.yaml #1"})
	killed.exited(-1)
	s.ok(s.args...).says("[net] unchanged")

	s.ok("destroy", "--yes")
	s.exits(3, "run").says("terrace approve net " + digest)
}

func TestAnApprovalEndsWithACommandThatWaitsForAnotherStep(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "", "manual_approve_run: always"), step("web", "app", "", "manual_approve_run: always"))
	digest := w.plan().Steps[0].Digest
	w.exits(3, "run", "--approve", "net="+digest)
	w.exits(3, "run", "--approve", "net="+digest)
	w.ok("destroy", "--yes")
	w.exits(3, "run").says("terrace approve net " + digest)
}

func TestADeclinedDestroyLeavesTheDestinationsAlone(t *testing.T) {
	w, repo := newWorld(t), gittest.NewWritable(t)
	w.configureWith(fmt.Sprintf("destinations: [{name: audit, git: {url: %q}}]", repo.ServeHTTP()), step("net", "app", ""), step("web", "app", "", "manual_approve_run: always"))
	w.exits(3, "run")
	planned := repo.Files("plan", "steps/dev-web")
	destroy, keyboard := w.onTerminal(nil, "destroy")
	destroy.untilSaid("(yes/no)")
	_, err := keyboard.WriteString("no\n")
	w.check(err)
	destroy.wait().exited(1)
	expect.Equal(t, "web's planned files", []int{len(planned), len(repo.Files("plan", "steps/dev-web"))}, []int{3, 3})
}

func TestARepeatedDestroyReachesTheDestinations(t *testing.T) {
	s, repo := newSite(t, "destroy", "--yes"), gittest.NewWritable(t)
	s.configureWith(fmt.Sprintf("destinations: [{name: audit, git: {url: %q}}]", repo.ServeHTTP()), step("net", "app", ""))
	s.ok("run")
	killed, _ := s.play(faults{kill: "after Delete terrace/steps/net.json #1"})
	killed.exited(-1)
	expect.Equal(t, "files after the kill", len(repo.Files("apply", "steps")), 3)
	s.ok(s.args...).says("Nothing to destroy")
	expect.Equal(t, "files", len(repo.Files("apply", "steps"))+len(repo.Files("plan", "steps")), 0)
}

// trial compares disturbed runs of a command with an undisturbed one.
type trial struct {
	*site
	want map[string]string
	// approved is the digest of net's plan, if that has an approval.
	approved string
	// resumed holds the situations from which the command has been run again.
	resumed map[string]bool
}

// survive takes its cases from an undisturbed run, so a new call of the backend is a new case.
func (s *site) survive(effects, approved string) {
	clean := s.reset(s.t)
	ended, trace := clean.play(faults{})
	ended.exited(0)
	expect.Equal(s.t, "effects", s.effects(), effects)
	if s.t.Failed() {
		return
	}
	tr := trial{site: s, want: clean.outcome(), approved: approved, resumed: map[string]bool{}}
	for _, at := range boundaries(trace) {
		tr.run("killed "+string(at), func(tr trial) { tr.kill(at) })
	}
	for _, at := range trace {
		if at.is("read") || at.is("before") {
			tr.run("failed "+string(at), func(tr trial) { tr.fail(at) })
		}
	}
	// terrace gets over most lost replies, so a run loses them all until one stops it.
	lost := slices.DeleteFunc(slices.Clone(trace), func(at moment) bool { return !at.is("after") })
	for len(lost) > 0 {
		first, rest := lost[0], lost[1:]
		tr.run("failed from "+string(first), func(tr trial) {
			reached := tr.fail(lost...)
			rest = slices.DeleteFunc(rest, func(at moment) bool { return slices.Contains(reached, at) })
		})
		lost = rest
	}
}

// boundaries returns a moment between any two writes, OpenTofu's among them,
// one within each apply, and one after the last write.
func boundaries(trace []moment) (moments []moment) {
	writes := slices.DeleteFunc(slices.Clone(trace), func(at moment) bool { return at.is("read") })
	for i, at := range writes {
		if !at.is("after") || i+1 == len(writes) || writes[i+1].is("during") {
			moments = append(moments, at)
		}
	}
	return moments
}

func (tr trial) run(name string, test func(trial)) {
	tr.t.Run(strings.ReplaceAll(name, "/", ":"), func(t *testing.T) {
		tr.site = tr.reset(t)
		test(tr)
	})
}

func (tr trial) kill(at moment) {
	ended, trace := tr.play(faults{kill: at})
	if !at.renewal() || slices.Contains(trace, at) {
		ended.exited(-1)
	}
	if at.is("during") {
		next := tr.start(tr.args...)
		next.untilSaid("Waiting for the apply of")
		tr.check(os.Remove(tr.path("hold")))
		next.wait().exited(0)
	} else {
		tr.resume()
	}
	expect.Equal(tr.t, "the end", tr.outcome(), tr.want)
}

// fail returns the moments that the command came to before it gave up, or ended.
func (tr trial) fail(calls ...moment) []moment {
	ended, trace := tr.play(faults{fail: calls})
	if !slices.Contains(trace, calls[0]) && !calls[0].renewal() {
		tr.t.Fatalf("the command never came to that call, but to %q", trace)
	}
	if ended.code == 0 {
		expect.Equal(tr.t, "the end of a run that reported success", tr.outcome(), tr.want)
		return trace
	}
	ended.exited(1).says("the referee failed this call")
	if situation := tr.situation(); !tr.resumed[situation] {
		tr.resumed[situation] = true
		tr.resume()
		expect.Equal(tr.t, "the end", tr.outcome(), tr.want)
	}
	return trace
}

// resume runs the command again. It takes a new approval if, and only if, an
// attempt spent the first one and then applied nothing.
func (tr trial) resume() {
	if tr.approved != "" && tr.effects() == "" && tr.spent("terrace/approvals/net/"+tr.approved+"/000001.json") {
		tr.exits(3, tr.args...).says("terrace approve net " + tr.approved)
		expect.Equal(tr.t, "effects of a spent approval", tr.effects(), "")
		tr.ok("approve", "net", tr.approved)
	}
	tr.ok(tr.args...).omits("looks abandoned")
}
