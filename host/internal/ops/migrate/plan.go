package migrate

import (
	"cmp"
	"encoding/json"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

const savePlan = "save it with `terrace plan --steps NAME --out DIR`, or convert a saved plan with `tofu show -json`"

// Plan is the managed resources that a step will have, and the changes that lead there.
type Plan struct {
	inventory
	changes *plan.Plan
	// held has an instance for each change, with attributes only if the step manages an object there already.
	held inventory
}

// heldID returns the id of the object that the step manages at a planned address, if any.
func (p *Plan) heldID(planned *instance) string {
	return cmp.Or(p.held.byAddress[planned.address], planned).text("id")
}

type plannedChange struct {
	Module  string          `json:"module_address"`
	Mode    string          `json:"mode"`
	Type    string          `json:"type"`
	Name    string          `json:"name"`
	Index   json.RawMessage `json:"index"`
	Deposed string          `json:"deposed"`
	Change  struct {
		Before    json.RawMessage `json:"before"`
		Importing *struct{}       `json:"importing"`
	} `json:"change"`
}

type plannedModule struct {
	Address   string `json:"address"`
	Resources []struct {
		Mode   string          `json:"mode"`
		Type   string          `json:"type"`
		Name   string          `json:"name"`
		Index  json.RawMessage `json:"index"`
		Values json.RawMessage `json:"values"`
	} `json:"resources"`
	Children []plannedModule `json:"child_modules"`
}

// ReadPlan reads what `tofu show -json` prints for a saved plan.
func ReadPlan(path string) (*Plan, error) {
	var file struct {
		Planned *struct {
			Root plannedModule `json:"root_module"`
		} `json:"planned_values"`
		Changes []plannedChange `json:"resource_changes"`
	}
	content, err := readJSON(path, "plan", savePlan, &file)
	if err != nil {
		return nil, err
	}
	if file.Planned == nil {
		return nil, diag.Errorf(diag.Pos{File: path}, savePlan, "this JSON is not a plan: it has no planned_values")
	}
	p := &Plan{inventory: newInventory(), held: newInventory()}
	p.changes, err = plan.FromJSON(content, nil)
	if err == nil {
		err = p.addModule(file.Planned.Root)
	}
	if err != nil {
		return nil, diag.Errorf(diag.Pos{File: path}, savePlan, "%v", err)
	}
	p.addHeld(file.Changes)
	return p, nil
}

func (p *Plan) addModule(module plannedModule) error {
	for _, r := range module.Resources {
		if r.Mode != managed {
			continue
		}
		if _, err := p.add(resource{module.Address, r.Type, r.Name}, r.Index, r.Values); err != nil {
			return err
		}
	}
	for _, child := range module.Children {
		if err := p.addModule(child); err != nil {
			return err
		}
	}
	return nil
}

func (p *Plan) addHeld(changes []plannedChange) {
	for _, c := range changes {
		if c.Mode != managed || c.Deposed != "" {
			continue
		}
		if c.Change.Importing != nil {
			c.Change.Before = nil // An import that is only planned can still be corrected.
		}
		_, _ = p.held.add(resource{c.Module, c.Type, c.Name}, c.Index, c.Change.Before) // No item can name an invalid address.
	}
}
