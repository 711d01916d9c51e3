package worker_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

// handOver saves a session's plan, and resumes it with nothing else of its machine.
func (s *step) handOver(session *worker.Session) *worker.Session {
	s.t.Helper()
	var saved bytes.Buffer
	expect.OK(s.t, session.Save(&saved))
	s.job.ProviderLock = session.ProviderLock()
	expect.OK(s.t, session.Close())
	expect.OK(s.t, os.RemoveAll(s.job.Dir))
	s.job.Dir, s.job.CacheDir = filepath.Join(s.t.TempDir(), "work"), s.t.TempDir()
	resumed, err := worker.Resume(s.t.Context(), s.bundled(), &saved)
	expect.OK(s.t, err)
	s.t.Cleanup(func() { expect.OK(s.t, resumed.Close()) })
	return resumed
}

func TestASavedPlanIsAppliedElsewhereWithItsNestedModulesAndFiles(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		nested := tree{"main.tf": `resource "null_resource" "inner" {}`}.repository(t)
		s.set(`resource "terraform_data" "uses" {
  provisioner "local-exec" { command = "./made-while-planning" }
}
output "at" { value = plantimestamp() }`, tree{"m/main.tf": fmt.Sprintf("module \"inner\" { source = %q }", nested)}.module("m", "git::https://example.org/lib.git//m?ref=v1", "m"))
		session, _ := s.planned()
		tree{"made-while-planning": "#!/bin/sh\necho found the file\n"}.write(t, s.job.Dir)
		expect.OK(t, os.RemoveAll(strings.TrimPrefix(nested, "git::file://")))
		commands := s.recordCommands()

		_, err := s.handOver(session).Apply(t.Context())
		expect.OK(t, err)
		contains(t, s.log.String(), "found the file")
		contains(t, read(t, s.state), "null_resource")
		expect.Equal(t, "plans in the second place", strings.Contains(subcommands(commands()), "plan"), false)
	})
}

func TestASavedPlanRefusesTheSecretsOfAnotherCluster(t *testing.T) {
	s := engineStep(t, &fakeEngine{})
	s.job.SecretsFrom.ID = "first"
	session, _ := s.planned()
	var saved bytes.Buffer
	expect.OK(t, session.Save(&saved))
	s.job.Dir, s.job.SecretsFrom.ID = filepath.Join(t.TempDir(), "work"), "rebuilt"
	_, err := worker.Resume(t.Context(), s.bundled(), &saved)
	contains(t, fmt.Sprint(err), "now come from the cluster rebuilt")
}

func TestAnEnginesPlanIsAppliedElsewhere(t *testing.T) {
	engine := &fakeEngine{changes: []sdk.Change{{Address: "app", Action: sdk.ActionAdd, After: []byte(`1`)}}}
	s := engineStep(t, engine)
	session, _ := s.planned()
	_, err := s.handOver(session).Apply(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "applied", fmt.Sprint(engine.applied), "[private]")
}

// tokenWatcher plans until the token in its kubeconfig has changed.
type tokenWatcher struct {
	sdk.Engine
	kubeconfig string
}

func (e *tokenWatcher) Plan(ctx context.Context, step sdk.Step, log io.Writer) (sdk.Plan, error) {
	content, err := os.ReadFile(step.Kubeconfig)
	e.kubeconfig = string(content)
	for err == nil && string(content) != "token-2" {
		time.Sleep(20 * time.Millisecond)
		content, err = os.ReadFile(filepath.Join(filepath.Dir(step.Kubeconfig), "token"))
	}
	fmt.Fprintln(log, "using", string(content))
	return sdk.Plan{}, err
}

func TestAClustersTokenIsRenewedWhileTheEngineWorks(t *testing.T) {
	s, engine := engineStep(t, nil), &tokenWatcher{}
	var issued atomic.Int32
	s.job.Engine, s.job.Cluster = engine, func(context.Context) (sdk.ClusterAccess, error) {
		return sdk.ClusterAccess{Server: "https://127.0.0.1:1", Token: fmt.Sprint("token-", min(issued.Add(1), 2)), Expires: time.Now()}, nil
	}
	s.plan()
	contains(t, engine.kubeconfig, `server: "https://127.0.0.1:1"`)
	contains(t, s.log.String(), "using (sensitive)")
	expect.Equal(t, "a token in the kubeconfig", strings.Contains(engine.kubeconfig, "token-1"), false)
}

func TestAFailedApplyGetsTheBackendsHint(t *testing.T) {
	s := newStep(t)
	s.job.FailureHints = map[string]string{"addresses/serverless": "That passes.", "another phrase": "Not this."}
	s.set(`resource "terraform_data" "subnet" {
  provisioner "local-exec" { command = "echo in use by addresses/serverless-ipv4-1; false" }
}`)
	session, _ := s.planned()
	_, err := session.Apply(t.Context())
	expect.Error(t, err, "in use by")
	expect.Equal(t, "the hint comes last, alone", strings.HasSuffix(err.Error(), "\nThat passes.") && !strings.Contains(err.Error(), "Not this"), true)
}
