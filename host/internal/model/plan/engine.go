package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/sdk"
)

// FromEngine reads a plugin's plan. Its sensitive values join secrets.
func FromEngine(p sdk.Plan, secrets *mask.Masker) (*Plan, error) {
	changes := make([]trueChange, len(p.Changes))
	bound := make([]trueChange, len(p.Changes))
	for i, change := range p.Changes {
		before, beforeOK := engineValue(change.Before, change.Sensitive)
		after, afterOK := engineValue(change.After, change.Sensitive)
		if !beforeOK || !afterOK {
			return nil, fmt.Errorf("the plugin planned %s with a value that is not JSON; report this to its author", secrets.String(change.Address))
		}
		changes[i] = trueChange{Address: change.Address, Action: engineAction(change.Action), Before: before, After: after}
		bound[i] = changes[i]
		if change.Forecast {
			bound[i].Before, bound[i].After = value{}, value{}
		}
	}
	planned := build(changes, nil, nil, secrets)
	slices.SortStableFunc(bound, func(a, b trueChange) int { return cmp.Compare(a.Address, b.Address) })
	planned.Fingerprint = fingerprint(bound, nil)
	return planned, nil
}

func engineValue(raw []byte, sensitive bool) (value, bool) {
	v := value{Sensitive: sensitive}
	ok := len(raw) == 0 || json.Valid(raw) && decodeJSON(raw, &v.Data) == nil
	return v, ok
}

// engineAction relies on the SDK's actions being spelled as this package's.
// Any other must ask for approval, so it may not pass for Keep.
func engineAction(action sdk.Action) Action {
	if Action(action) == Keep {
		return Action(fmt.Sprintf("%q", action))
	}
	return Action(action)
}
