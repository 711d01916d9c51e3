package e2e

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/faults"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
)

func TestARunSurvivesAKillAroundItsApply(t *testing.T) {
	s := newSite(t, "run")
	s.releaseNoted("v1.1.0", "round")
	s.ok("add-custom", "--cloud", "local", "--key", "token", "--value", "a-secret-token")
	s.configure(step("net", "noted", `value: "{{ .output-custom.token }}"`))
	s.mark()
	s.survive("made dev-net-m round at v1.1.0\n", "")
}

// The first release plans web and replaces net, with an approval. The second
// skips web, and changes the text of net but not its plan.
func TestAnUpdateSurvivesAKillAroundItsApply(t *testing.T) {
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
func TestADestroySurvivesAKillAroundItsApply(t *testing.T) {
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
	killed, _ := s.play(faults.Plan{Kill: "before Put state.yaml #1"})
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
	killed, _ := s.play(faults.Plan{Kill: "after Delete terrace/steps/net.json #1"})
	killed.exited(-1)
	expect.Equal(t, "files after the kill", len(repo.Files("apply", "steps")), 3)
	s.ok(s.args...).says("Nothing to destroy")
	expect.Equal(t, "files", len(repo.Files("apply", "steps"))+len(repo.Files("plan", "steps")), 0)
}

// survive kills the command within each apply, and at the writes next to it. The tests of
// package frontend try every other moment, and failed calls, in process.
// approved is the digest of net's plan, if that has an approval.
func (s *site) survive(effects, approved string) {
	clean := s.reset(s.t)
	ended, trace := clean.play(faults.Plan{})
	ended.exited(0)
	expect.Equal(s.t, "effects", s.effects(), effects)
	want := clean.remains().Outcome()
	moments := slices.DeleteFunc(faults.Boundaries(trace), faults.Moment.IsRenewal)
	for i, at := range moments {
		if !slices.ContainsFunc(moments[max(i-1, 0):min(i+2, len(moments))], func(near faults.Moment) bool { return near.Is("during") }) {
			continue
		}
		s.t.Run(strings.ReplaceAll(string(at), "/", ":"), func(t *testing.T) {
			killed := s.reset(t)
			ended, _ := killed.play(faults.Plan{Kill: at})
			ended.exited(-1)
			killed.resume(at, approved)
			expect.Equal(t, "the end", killed.remains().Outcome(), want)
		})
	}
}

// resume runs the command again after a kill.
func (s *site) resume(killedAt faults.Moment, approved string) {
	if killedAt.Is("during") {
		next := s.start(s.args...)
		next.untilSaid("Waiting for the apply of")
		s.check(os.Remove(s.path("hold")))
		next.wait().exited(0)
		return
	}
	if s.remains().NeedsNewApproval("net", approved) {
		s.exits(3, s.args...).says("terrace approve net " + approved)
		expect.Equal(s.t, "effects of a spent approval", s.effects(), "")
		s.ok("approve", "net", approved)
	}
	s.ok(s.args...).omits("looks abandoned")
}
