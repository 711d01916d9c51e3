package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// moment is a point in a command, named alike in every run of it: "read Get state.yaml #2",
// "before Put state.yaml #1", "after Put state.yaml #1" or "during apply #1".
type moment string

func (m moment) is(kind string) bool { return strings.HasPrefix(string(m), kind+" ") }

// renewal says whether the moment may belong to a renewal of the lease, which comes when it will.
func (m moment) renewal() bool {
	return strings.Contains(string(m), "Put terrace/lease.json") && !strings.HasSuffix(string(m), " #1")
}

// identifiers matches what differs between equal runs: times, run IDs, UUIDs and digests.
var identifiers = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z|\d{8}-\d{9}-[0-9a-f]{6}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{32,}`)

// faults is what a referee does to a command.
type faults struct {
	kill moment
	fail []moment
}

// referee watches one command through the backend in testdata/local-with-referee.
type referee struct {
	faults
	site *site

	mu      sync.Mutex
	host    *process
	trace   []moment
	counts  map[string]int
	effects string
	killed  bool
}

// play runs the site's command under a referee, and returns the moments that it came to.
func (s *site) play(with faults) (result, []moment) {
	s.t.Helper()
	r := &referee{faults: with, site: s, counts: map[string]int{}, effects: s.effects()}
	server := httptest.NewServer(r)
	defer server.Close()
	cmd := s.command(s.args...)
	cmd.Env = append(slices.Clip(cmd.Env), "REFEREE="+server.URL)
	func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.host = s.launch(cmd)
	}()
	if with.kill.is("during") {
		r.host.until("the apply", func() bool { return exists(s.path("held")) })
		s.check(r.host.cmd.Process.Kill())
	}
	ended := r.host.wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	return ended, slices.Clone(r.trace)
}

func (r *referee) ServeHTTP(reply http.ResponseWriter, request *http.Request) {
	said, err := io.ReadAll(request.Body)
	if err != nil || !r.allows(identifiers.ReplaceAllString(string(said), "ID")) {
		reply.WriteHeader(http.StatusInternalServerError)
	}
}

func (r *referee) allows(call string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.killed {
		return false
	}
	// A renewal can fall in the middle of an apply.
	if effects := r.site.effects(); effects != r.effects && !strings.Contains(call, "lease.json") {
		r.effects = effects
		r.reach("during apply")
	}
	now := r.reach(call)
	if r.kill == moment(fmt.Sprintf("during apply #%d", r.counts["during apply"]+1)) {
		if err := os.WriteFile(r.site.path("hold"), nil, 0o600); err != nil {
			r.site.t.Error(err)
		}
	}
	r.killed = now == r.kill
	if r.killed {
		_ = r.host.cmd.Process.Kill() // The exit status tells whether it worked.
		<-r.host.done
	}
	return !r.killed && !slices.Contains(r.fail, now)
}

func (r *referee) reach(what string) moment {
	r.counts[what]++
	r.trace = append(r.trace, moment(fmt.Sprintf("%s #%d", what, r.counts[what])))
	return r.trace[len(r.trace)-1]
}

// useReferee puts the backend that asks a referee in the place of the plain one.
func (w *world) useReferee() {
	backend := testkit.Build(w.t, "./plugins/local/cmd/terrace-plugin-local", "-overlay=e2e/testdata/local-with-referee/overlay.json")
	git := testkit.Build(w.t, "./plugins/sources/git/cmd/terrace-plugin-git")
	w.env = append(w.env, "TERRACE_PLUGIN_PATH="+filepath.Dir(backend)+":"+filepath.Dir(git))
}
