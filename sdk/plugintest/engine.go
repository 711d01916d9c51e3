package plugintest

import (
	"context"
	"encoding/json"
	"io"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/sdk"
)

// Engine checks the plugin's engine. step has not been applied, and plans at
// least one change; the suite applies it and then destroys it.
func Engine(t *testing.T, plugin sdk.Plugin, step sdk.Step) {
	t.Helper()
	engine := Connect(t, plugin).Engine
	must(t, engine.Check(t.Context(), step.Settings))
	t.Run("unknown setting", func(t *testing.T) {
		checkRefusesUnknownKey(t, step.Settings, func(bad sdk.Settings) error { return engine.Check(t.Context(), bad) })
	})
	t.Run("cancellation", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := engine.Plan(ctx, step, io.Discard)
		wantError(t, "a cancelled Plan", err, context.Canceled)
	})
	// terrace may restart a plugin between a plan and its apply.
	applier := Connect(t, plugin).Engine
	t.Run("apply", func(t *testing.T) { checkConverges(t, engine, applier, step) })
	step.Destroy = true
	t.Run("destroy", func(t *testing.T) { checkConverges(t, engine, applier, step) })
}

func checkConverges(t *testing.T, planner, applier sdk.Engine, step sdk.Step) {
	plan := checkedPlan(t, planner, step)
	if len(plan.Changes) == 0 {
		t.Fatal("the plan has no changes")
	}
	// An approval is bound to the changes, so they must come out the same again.
	if again := checkedPlan(t, planner, step); !reflect.DeepEqual(bound(again), bound(plan)) || again.Cluster != plan.Cluster {
		t.Errorf("a second plan differs:\n%+v\n%+v", plan.Changes, again.Changes)
	}
	step.Report = func(deviation sdk.Deviation) { t.Errorf("the apply differs from its plan: %+v", deviation) }
	outputs, err := applier.Apply(t.Context(), step, plan, t.Output())
	must(t, err)
	for name, output := range outputs {
		if !strings.Contains(name, "__") || !json.Valid(output.Value) {
			t.Errorf("the output %q needs a name like MODULE__OUTPUT, and a JSON value", name)
		}
	}
	if after := checkedPlan(t, planner, step); len(after.Changes) > 0 {
		t.Errorf("after the apply the plan still has %+v", after.Changes)
	}
}

// bound returns what an approval binds of a plan.
func bound(plan sdk.Plan) []sdk.Change {
	changes := slices.Clone(plan.Changes)
	for i, change := range changes {
		if change.Forecast {
			changes[i] = sdk.Change{Address: change.Address, Action: change.Action, MovedFrom: change.MovedFrom}
		}
	}
	return changes
}

func checkedPlan(t *testing.T, engine sdk.Engine, step sdk.Step) sdk.Plan {
	t.Helper()
	plan, err := engine.Plan(t.Context(), step, t.Output())
	must(t, err)
	seen := map[string]bool{"": true}
	for _, change := range plan.Changes {
		if seen[change.Address] || change.Action == "" {
			t.Errorf("the change %q needs an address of its own, and an action", change.Address)
		}
		seen[change.Address] = true
		for _, value := range [][]byte{change.Before, change.After} {
			if len(value) > 0 && !json.Valid(value) {
				t.Errorf("the change %q has a value that is not JSON", change.Address)
			}
		}
		if step.Destroy && change.Action != sdk.ActionDestroy {
			t.Errorf("a destroy plans to %s %s", change.Action, change.Address)
		}
	}
	return plan
}
