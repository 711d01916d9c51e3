package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace-iac/terrace/internal/testing/faults"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// play runs the site's command under a referee, through the backend in
// testdata/local-with-referee, and returns the moments that it came to.
func (s *site) play(plan faults.Plan) (result, []faults.Moment) {
	s.t.Helper()
	launched := make(chan *process, 1)
	referee := &faults.Referee{Plan: plan, Effects: s.effects}
	referee.KillNow = func() {
		host := <-launched
		_ = host.cmd.Process.Kill() // The exit status tells whether it worked.
		<-host.done
	}
	referee.KillInApply = func() {
		if err := os.WriteFile(s.path("hold"), nil, 0o600); err != nil {
			s.t.Error(err)
		}
	}
	server := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, request *http.Request) {
		if call, err := io.ReadAll(request.Body); err != nil || !referee.Allows(string(call)) {
			reply.WriteHeader(http.StatusInternalServerError)
		}
	}))
	defer server.Close()
	cmd := s.command(s.args...)
	cmd.Env = append(slices.Clip(cmd.Env), "REFEREE="+server.URL)
	host := s.launch(cmd)
	launched <- host
	if plan.Kill.Is("during") {
		host.until("the apply", func() bool { return exists(s.path("held")) })
		s.check(host.cmd.Process.Kill())
	}
	return host.wait(), referee.Trace()
}

// useReferee puts the backend that asks a referee in the place of the plain one.
func (w *world) useReferee() {
	backend := testkit.Build(w.t, "./plugins/local/cmd/terrace-plugin-local", "-overlay=e2e/testdata/local-with-referee/overlay.json")
	git := testkit.Build(w.t, "./plugins/sources/git/cmd/terrace-plugin-git")
	w.env = append(w.env, "TERRACE_PLUGIN_PATH="+filepath.Dir(backend)+":"+filepath.Dir(git))
}
