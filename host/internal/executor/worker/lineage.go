package worker

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
)

// checkLineage refuses a Checkout that finds an empty state in place of its own.
func (t *tofu) checkLineage(ctx context.Context) error {
	empty, err := t.readLineage(ctx)
	if known := t.job.Lineage; err == nil && empty && known != "" && known != t.lineage {
		return fmt.Errorf("%s was applied, but its state is missing, so a plan would create its resources again.\n"+
			"Restore the state, or the backend and workspace that it had. If the resources are gone too, `terrace unit forget %[1]s -e ENVIRONMENT` lets it start afresh", t.job.Bundle.Step)
	}
	return err
}

// readLineage asks the tool, since a Checkout's state can lie where terrace cannot look.
func (t *tofu) readLineage(ctx context.Context) (empty bool, err error) {
	if t.job.Checkout == nil {
		return false, nil
	}
	return t.pullLineage(ctx)
}

func (t *tofu) pullLineage(ctx context.Context) (empty bool, err error) {
	raw, err := t.capture(ctx, "state", "pull", "-no-color")
	if err != nil {
		return false, err
	}
	var state struct {
		Lineage   string     `json:"lineage"`
		Resources []struct{} `json:"resources"`
	}
	// Warnings may come before the state, and there is no text at all for a missing one.
	if start := bytes.IndexByte(raw, '{'); start >= 0 && json.NewDecoder(bytes.NewReader(raw[start:])).Decode(&state) != nil {
		return false, errors.New("`" + t.name + " state pull` printed no state")
	}
	t.lineage = state.Lineage
	return len(state.Resources) == 0, nil
}
