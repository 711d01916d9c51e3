package worker_test

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// stateServer is the far end of OpenTofu's http backend.
type stateServer struct {
	mu          sync.Mutex
	state, lock []byte
	refusing    bool
}

func (v *stateServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v.mu.Lock()
	defer v.mu.Unlock()
	body, _ := io.ReadAll(r.Body)
	switch {
	case r.Method == http.MethodGet:
		_, _ = w.Write(v.state)
	case r.Method == http.MethodPost && v.refusing:
		w.WriteHeader(http.StatusForbidden)
	case r.Method == http.MethodPost:
		v.state = body
	case r.Method == "LOCK" && v.lock != nil:
		w.WriteHeader(http.StatusLocked)
		_, _ = w.Write(v.lock)
	case r.Method == "LOCK":
		v.lock = body
	case r.Method == "UNLOCK":
		v.lock = nil
	}
}

func (v *stateServer) change(change func()) {
	v.mu.Lock()
	defer v.mu.Unlock()
	change()
}

// setRemote gives the step a main.tf, and state on a loopback server.
func (s *step) setRemote(main string, start func(http.Handler) *httptest.Server) (*stateServer, *httptest.Server) {
	remote := &stateServer{}
	server := start(remote)
	s.t.Cleanup(server.Close)
	s.set(main)
	s.include("provider.tf", "")
	s.job.StateBackend = "http"
	s.job.State.Config = map[string]string{"address": server.URL, "lock_address": server.URL, "unlock_address": server.URL, "retry_max": "0"}
	return remote, server
}

func (s *step) exec(session *worker.Session, args ...string) {
	s.t.Helper()
	var output strings.Builder
	if code, err := session.Exec(s.t.Context(), args, nil, &output, &output); code != 0 || err != nil {
		s.t.Fatalf("%s: exit %d, %v\n%s", args, code, err, output.String())
	}
}

func TestMissingBackendBlockIsAdded(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		s.set(data("a", "1"))
		s.include("provider.tf", "# terraform { backend \"local\" {} }\n")
		s.apply()
		contains(t, read(t, s.state), "terraform_data")
		expect.Equal(t, "state in the work folder", exists(s.path("terraform.tfstate")), false)
		s.plan()
		s.wantInit(false)

		s.include("provider.tf.json", `{"terraform": {"backend": {"local": {}}}}`)
		expect.Equal(t, "plan with the step's own block is empty", s.plan().Empty(), true)
	})
}

func TestBackendThatOnlyOpenTofuReadsDoesNotCountForTerraform(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		s.set(data("a", "1"))
		s.include("provider.tf", "")
		s.include("provider.tofu", localBackend)
		s.apply()
		contains(t, read(t, s.state), "terraform_data")
	})
}

func TestStateIsNeverSentElsewhere(t *testing.T) {
	for name, test := range map[string]struct {
		block  string
		config map[string]string
		want   string
	}{
		"another backend": {"terraform {\n backend \"pg\" {}\n}", map[string]string{"path": "/state"}, `in "pg"`},
		"no backend":      {"", map[string]string{"bucket": "b"}, "no backend block"},
		"relative path":   {localBackend, map[string]string{"path": "state"}, "absolute path"},
		"no path":         {localBackend, nil, "absolute path"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStep(t)
			s.set("")
			s.include("provider.tf", test.block)
			s.job.State.Config = test.config
			_, err := s.tryOpen()
			expect.Error(t, err, test.want)
		})
	}
}

func TestChangedBackendMovesNoState(t *testing.T) {
	s := newStep(t)
	s.set(data("a", "1"))
	s.apply()
	s.job.State.Config["path"] = filepath.Join(s.home, "other.tfstate")
	expect.Equal(t, "plan", s.plan().Counts().String(), "1 to add")
	s.wantInit(true)
	contains(t, read(t, s.state), "terraform_data")
}

func TestWorkspacesLeaveNothingInTheFolder(t *testing.T) {
	s := newStep(t)
	s.set(data("a", "1"))
	s.apply()
	session := s.open()
	s.exec(session, "workspace", "new", "other")
	expect.OK(t, session.Close())
	expect.Equal(t, "workspace in the work folder", exists(s.path("terraform.tfstate.d")), false)
	expect.Equal(t, "the next plan is empty", s.plan().Empty(), true)
}

func TestNoStateFileIsCleanedAway(t *testing.T) {
	s := newStep(t)
	s.set("", reaching.module("app", absent+"v1", "modules/app"))
	s.include("dropped.tfstate", "precious")
	s.include("replaced.tfstate", "as included")
	s.plan()
	tree{"own.tfstate": "precious", "replaced.tfstate": "precious", ".terraform/modules/app/modules/app/inner.tfstate": "precious"}.write(t, s.job.Dir)
	s.set("")
	s.include("replaced.tfstate", "as included")
	s.plan()
	expect.Equal(t, "states left", len(filesHolding(t, s.job.Dir, "precious")), 4)
	expect.Equal(t, "own.tfstate in place", exists(s.path("own.tfstate")), true)
}

func unsavedBy(t *testing.T, apply error) (path string) {
	t.Helper()
	failure, failed := errors.AsType[*worker.Failure](apply)
	if !failed {
		t.Fatalf("got %v", apply)
	}
	return failure.UnsavedState
}

func TestStateThatCouldNotBeSavedIsKeptAndPushed(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		remote, _ := s.setRemote(data("a", "1"), httptest.NewServer)
		remote.change(func() { remote.refusing = true })
		session, _ := s.planned()
		_, err := session.Apply(t.Context())
		expect.Equal(t, "the kept state", unsavedBy(t, err), s.path("errored.tfstate"))
		expect.OK(t, session.Close())

		remote.change(func() { remote.refusing = false })
		session = s.open()
		_, err = session.Plan(t.Context(), worker.PlanOptions{})
		expect.Error(t, err, "now only in "+s.path("errored.tfstate"))
		s.exec(session, "state", "push", s.path("errored.tfstate"))
		expect.OK(t, session.Close())
		expect.Equal(t, "the plan after the push is empty", s.plan().Empty(), true)
	})
}

func TestStateThatCouldOnlyBePrintedIsKept(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		remote, _ := s.setRemote(provisioned("a", "mkdir errored.tfstate")+`output "o" { value = upper("printed") }`, httptest.NewServer)
		remote.change(func() { remote.refusing = true })
		session, _ := s.planned()
		_, err := session.Apply(t.Context())
		path := unsavedBy(t, err)
		defer os.Remove(path)
		outputs, stateErr := plan.OutputsFromState([]byte(read(t, path)))
		expect.OK(t, stateErr)
		expect.Equal(t, "output", string(outputs["o"].Value), `"PRINTED"`)
		lacks(t, s.log.String()+err.Error(), "PRINTED")
	})
}

func TestStaleLockIsReportedAndCanBeForced(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		remote, _ := s.setRemote(data("a", "1"), httptest.NewServer)
		s.apply()
		remote.change(func() {
			remote.lock = []byte(`{"ID":"lock-7","Who":"ann@laptop","Operation":"OperationTypeApply","Created":"2026-01-02T03:04:05Z"}`)
		})
		s.job.ReadOnly = true
		expect.Equal(t, "a read-only plan is empty", s.plan().Empty(), true)

		s.job.ReadOnly = false
		session := s.open()
		_, err := session.Plan(t.Context(), worker.PlanOptions{})
		var locked *worker.StateLocked
		if !errors.As(err, &locked) {
			t.Fatalf("got %v", err)
		}
		expect.Equal(t, "lock", *locked, worker.StateLocked{ID: "lock-7", Who: "ann@laptop", Operation: "OperationTypeApply", Created: "2026-01-02 03:04:05 +0000 UTC"})

		// The answer comes only after the prompt, and the input never ends.
		stdin, answer := io.Pipe()
		defer answer.Close()
		terminal := &answerer{prompt: "Enter a value:", answer: func() { go fmt.Fprintln(answer, "yes") }}
		code, err := session.Exec(t.Context(), []string{"force-unlock", "-no-color", "lock-7"}, stdin, terminal, terminal)
		expect.OK(t, err)
		expect.Equal(t, "exit code", code, 0)
		_, err = session.Plan(t.Context(), worker.PlanOptions{})
		expect.OK(t, err)
	})
}

type answerer struct {
	seen, prompt string
	answer       func()
}

func (a *answerer) Write(p []byte) (int, error) {
	a.seen += string(p)
	if strings.Contains(a.seen, a.prompt) {
		a.seen = ""
		a.answer()
	}
	return len(p), nil
}

func TestExecMasksAndGivesTheExitCode(t *testing.T) {
	s := newStep(t)
	s.spec.Secrets = []string{"hunter22"}
	s.set(`output "o" { value = "is hunter22" }`)
	s.apply()
	session, _ := s.planned()
	var stdout, stderr strings.Builder
	code, err := session.Exec(t.Context(), []string{"output", "-raw", "o"}, nil, &stdout, &stderr)
	expect.OK(t, err)
	expect.Equal(t, "result", fmt.Sprint(code, " ", stdout.String()), "0 is (sensitive)")
	code, err = session.Exec(t.Context(), []string{"hunter22"}, nil, &stdout, &stderr)
	expect.OK(t, err)
	expect.Equal(t, "exit code", code, 1)
	contains(t, stderr.String(), `no command named "(sensitive)"`)
	_, err = session.Apply(t.Context())
	expect.Error(t, err, "no saved plan")
}

func TestBundledCertificatesJoinTheRoots(t *testing.T) {
	if runtime.GOOS == "darwin" {
		t.Skip("on macOS, OpenTofu trusts only the keychain")
	}
	s := newStep(t)
	t.Setenv("AWS_CA_BUNDLE", filepath.Join(tree{"roots": "the user's roots"}.write(t, s.home), "roots"))
	_, server := s.setRemote(provisioned("a", "cp $AWS_CA_BUNDLE seen"), httptest.NewTLSServer)
	_, err := s.tryOpen()
	expect.Error(t, err, "certificate")

	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	s.include("ca-certificates/private.pem", certificate)
	s.apply()
	contains(t, read(t, s.path("seen")), "the user's roots", certificate)
}

func TestEncryptedStateIsReadByTheToolOnly(t *testing.T) {
	s := newStep(t)
	s.set(`
terraform {
  encryption {
    key_provider "pbkdf2" "k" {
      passphrase = "sixteen characters"
      iterations = 200000
    }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
  }
}
output "o" { value = 7 }`)
	s.apply()
	_, err := plan.OutputsFromState([]byte(read(t, s.state)))
	expect.Equal(t, "it is encrypted", errors.Is(err, plan.ErrEncrypted), true)
	outputs, err := s.open().Outputs(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "output", string(outputs["o"].Value), "7")
}
