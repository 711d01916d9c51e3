package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/host/internal/ui/view"
)

func outputCommand() *command {
	return &command{
		name: "output", group: groupInspect, args: "STEP", summary: "print a step's outputs",
		details:  "Outputs are named MODULE__OUTPUT. One that is sensitive, or holds a secret, is hidden.\nOf a unit with its own backend, it shows the declared outputs that are not sensitive.",
		examples: []string{"terrace output --json net"},
		flags:    onEnvironment(jsonFlag, flag{name: "show-sensitive", kind: switchFlag, usage: "print sensitive values too"}),
		backend:  true,
		run:      inEnvironment(environment.NeedBucket, output),
	}
}

type stepOutputs struct {
	Format  int                        `json:"format"`
	Step    string                     `json:"step"`
	Outputs map[string]json.RawMessage `json:"outputs"`
}

func output(ctx context.Context, c *invocation, env *environment.Environment) error {
	step := c.args[0]
	records, err := env.Records(ctx, nil)
	if err != nil {
		return err
	}
	if err := environment.CheckSteps(c.args, records.Names()); err != nil {
		return err
	}
	if err := env.LoadSecrets(ctx, records); err != nil {
		return err
	}
	outputs, err := env.Outputs.Get(ctx, step)
	if err != nil {
		return err
	}
	if outputs.Values == nil {
		return fmt.Errorf("%s has no outputs yet; `terrace %s %s` applies it", step, env.Commands(records).Apply, env.Target(records, c.target(env)))
	}
	values := map[string]json.RawMessage{}
	for name, one := range outputs.Values {
		values[name] = one.Value
		if !c.on("show-sensitive") && (one.Sensitive || one.Holds(c.secrets)) {
			values[name] = json.RawMessage(strconv.Quote(plan.Hidden))
		}
	}
	return show(c, stepOutputs{event.Format, step, values}, func(s view.Screen, _ stepOutputs) {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			fmt.Fprint(s, view.Printable(name), " = ")
			_ = writeJSON(s, values[name]) // It was read as JSON.
		}
	})
}
