package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace-iac/terrace/sdk"
)

// engine keeps one file per module in a folder: the module's label.txt and its input "text".
type engine struct{}

type stepSettings struct {
	Folder string `json:"folder"`
}

func (engine) Check(_ context.Context, settings sdk.Settings) error {
	return settings.Decode(&stepSettings{})
}

func (engine) Plan(_ context.Context, step sdk.Step, _ io.Writer) (plan sdk.Plan, err error) {
	var settings stepSettings
	if err := step.Settings.Decode(&settings); err != nil {
		return plan, err
	}
	for _, module := range slices.Sorted(maps.Keys(step.Modules)) {
		change := sdk.Change{Address: filepath.Join(settings.Folder, module), Action: sdk.ActionChange}
		if change.Before, err = os.ReadFile(change.Address); err != nil {
			change.Action = sdk.ActionAdd
		}
		if step.Destroy {
			change.Action = sdk.ActionDestroy
		} else if change.After, err = wanted(step, module); err != nil {
			return plan, err
		}
		if string(change.Before) != string(change.After) {
			plan.Changes = append(plan.Changes, change)
		}
	}
	return plan, nil
}

func wanted(step sdk.Step, module string) ([]byte, error) {
	label, err := os.ReadFile(filepath.Join(step.Modules[module], "label.txt"))
	if err != nil {
		return nil, err
	}
	encoded, err := os.ReadFile(filepath.Join(step.Dir, module+".json"))
	if err != nil {
		return nil, err
	}
	var inputs struct{ Text string }
	if err := json.Unmarshal(encoded, &inputs); err != nil {
		return nil, err
	}
	return json.Marshal(string(label) + " " + inputs.Text)
}

func (engine) Apply(_ context.Context, step sdk.Step, plan sdk.Plan, log io.Writer) (map[string]sdk.Output, error) {
	for _, change := range plan.Changes {
		fmt.Fprintln(log, "shelving", change.Address)
		err := os.WriteFile(change.Address, change.After, 0o600)
		if change.Action == sdk.ActionDestroy {
			err = os.Remove(change.Address)
		}
		if err != nil {
			return nil, err
		}
	}
	outputs := map[string]sdk.Output{}
	for module := range step.Modules {
		value, err := wanted(step, module)
		if err != nil {
			return nil, err
		}
		outputs[module+"__value"] = sdk.Output{Value: value}
	}
	return outputs, nil
}
