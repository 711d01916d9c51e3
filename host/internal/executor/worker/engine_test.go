package worker_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

type fakeEngine struct {
	sdk.Engine
	changes []sdk.Change
	err     error
	step    sdk.Step
	applied []string
}

func (e *fakeEngine) Plan(_ context.Context, step sdk.Step, log io.Writer) (sdk.Plan, error) {
	e.step = step
	fmt.Fprint(log, "logging in with hun")
	fmt.Fprint(log, "ter22\n")
	return sdk.Plan{Changes: e.changes, Private: []byte("private")}, e.err
}

func (e *fakeEngine) Apply(_ context.Context, _ sdk.Step, p sdk.Plan, _ io.Writer) (map[string]sdk.Output, error) {
	e.applied = append(e.applied, string(p.Private))
	return map[string]sdk.Output{"app__token": {Value: []byte(`"fresh-token"`), Sensitive: true}}, nil
}

func engineStep(t *testing.T, engine *fakeEngine) *step {
	s := newStep(t)
	t.Setenv("PATH", t.TempDir())
	s.job.Engine = engine
	s.set("", tree{"charts/app/Chart.yaml": "name: app"}.module("app", "", "charts/app"))
	s.include("app.json", "{}")
	s.spec.Type, s.spec.Settings, s.spec.Secrets = "charts", []byte(`{"a":1}`), []string{"hunter22"}
	return s
}

func TestEngineGetsTheStepAndItsOwnPlan(t *testing.T) {
	engine := &fakeEngine{changes: []sdk.Change{{Address: "app", Action: sdk.ActionAdd, After: []byte(`{"n":1}`)}}}
	s := engineStep(t, engine)
	session := s.open()

	result, err := session.Plan(t.Context(), worker.PlanOptions{Destroy: true})
	expect.OK(t, err)
	expect.Equal(t, "plan", result.Counts(), plan.Counts{Add: 1})
	expect.Equal(t, "step", fmt.Sprintf("%s %s %s %t", engine.step.Prefix, engine.step.Name, engine.step.Settings, engine.step.Destroy), `dev net {"a":1} true`)
	expect.Equal(t, "inputs", read(t, filepath.Join(engine.step.Dir, "app.json")), "{}")
	expect.Equal(t, "chart", read(t, filepath.Join(engine.step.Modules["app"], "Chart.yaml")), "name: app")
	contains(t, s.log.String(), "logging in with (sensitive)\n")

	outputs, err := session.Apply(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "applied", fmt.Sprint(engine.applied), "[private]")
	expect.Equal(t, "output", string(outputs["app__token"].Value), `"fresh-token"`)
	expect.Equal(t, "the output is masked", s.job.Secrets.Contains("fresh-token"), true)

	_, err = session.Outputs(t.Context())
	expect.Equal(t, "Outputs is unsupported", errors.Is(err, sdk.ErrUnsupported), true)
	_, err = session.Exec(t.Context(), []string{"version"}, nil, nil, nil)
	expect.Equal(t, "Exec is unsupported", errors.Is(err, sdk.ErrUnsupported), true)
}

func TestEngineDoesNotApplyAnEmptyPlan(t *testing.T) {
	engine := &fakeEngine{}
	session, _ := engineStep(t, engine).planned()
	_, err := session.Apply(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "applies", len(engine.applied), 0)
}

func TestEngineErrorIsMasked(t *testing.T) {
	s := engineStep(t, &fakeEngine{err: fmt.Errorf("hunter22 is %w", sdk.ErrDenied)})
	_, err := s.open().Plan(t.Context(), worker.PlanOptions{})
	expect.Error(t, err, "(sensitive) is denied")
	expect.Equal(t, "the cause is kept", errors.Is(err, sdk.ErrDenied), true)
}
