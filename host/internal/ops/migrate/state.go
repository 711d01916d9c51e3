package migrate

import (
	"encoding/json"
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
)

const (
	stateVersion = 4
	managed      = "managed"
	pullState    = "save it with `tofu state pull > FILE`"
)

// State is the managed resources of a state file.
type State struct {
	inventory
	// Warnings are about objects that cannot move.
	Warnings diag.List
	// deposed has the blocks with a deposed object, which a removal would forget too.
	deposed map[string]bool
}

type stateFile struct {
	Version           *int   `json:"version"`
	EncryptionVersion string `json:"encryption_version"`
	Resources         []struct {
		Module    string `json:"module"`
		Mode      string `json:"mode"`
		Type      string `json:"type"`
		Name      string `json:"name"`
		Instances []struct {
			IndexKey   json.RawMessage `json:"index_key"`
			Status     string          `json:"status"`
			Deposed    string          `json:"deposed"`
			Attributes json.RawMessage `json:"attributes"`
			Sensitive  json.RawMessage `json:"sensitive_attributes"`
		} `json:"instances"`
	} `json:"resources"`
}

// ReadState reads a raw state file.
func ReadState(path string) (*State, error) {
	var file stateFile
	if _, err := readJSON(path, "state", pullState, &file); err != nil {
		return nil, err
	}
	pos := diag.Pos{File: path}
	if err := file.check(pos); err != nil {
		return nil, err
	}
	state := &State{inventory: newInventory(), deposed: map[string]bool{}}
	for _, r := range file.Resources {
		at := resource{r.Module, r.Type, r.Name}
		if r.Mode == "data" || r.Mode == "ephemeral" {
			continue
		}
		if r.Mode != managed {
			return nil, diag.Errorf(pos, pullState, "%q has the unknown mode %q", at, r.Mode)
		}
		for _, object := range r.Instances {
			if object.Deposed != "" {
				state.deposed[withoutKeys(at.String())] = true
				state.Warnings.Warn(pos, fmt.Sprintf("%s has a deposed object, which does not move", at), "apply the old root first, to destroy it")
				continue
			}
			added, err := state.add(at, object.IndexKey, object.Attributes)
			if err != nil {
				return nil, diag.Errorf(pos, pullState, "%v", err)
			}
			added.tainted, added.sensitive = object.Status == "tainted", firstSteps(parsed(object.Sensitive))
		}
	}
	return state, nil
}

func (f *stateFile) check(pos diag.Pos) error {
	switch {
	case f.EncryptionVersion != "":
		return diag.Errorf(pos, pullState+", which decrypts it", "the state is encrypted")
	case f.Version == nil:
		return diag.Errorf(pos, pullState, "this JSON is not a raw state: it has no version")
	case *f.Version == stateVersion:
		return nil
	}
	fix := "upgrade terrace"
	if *f.Version < stateVersion {
		fix = "apply the root once with Terraform 0.12 or later, then " + pullState
	}
	return diag.Errorf(pos, fix, "the state has version %d, and terrace reads version %d", *f.Version, stateVersion)
}

// firstSteps names the attributes at which paths begin.
func firstSteps(paths *value.Value) (names []string) {
	for _, path := range itemsOf(paths) {
		if len(path.Items) > 0 && !path.Items[0].Get("value").Absent() {
			names = append(names, path.Items[0].Get("value").Text)
		}
	}
	return names
}

func itemsOf(list *value.Value) []*value.Value {
	if list.Absent() {
		return nil
	}
	return list.Items
}
