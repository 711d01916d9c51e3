package plan_test

import (
	"bytes"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/sdk"
)

func TestAForecastIsShownButNotBound(t *testing.T) {
	read := func(change sdk.Change) *plan.Plan {
		p, err := plan.FromEngine(sdk.Plan{Changes: []sdk.Change{change}}, mask.New())
		if err != nil {
			t.Fatal(err)
		}
		return p
	}
	first := read(sdk.Change{Address: "a", Action: sdk.ActionChange, After: []byte(`{"n":1}`), Forecast: true})
	if got := lines(first.Resources); len(got) != 1 || got[0] != "n:  -> 1" {
		t.Errorf("the plan shows %q", got)
	}
	for name, test := range map[string]struct {
		change sdk.Change
		same   bool
	}{
		"another value":   {sdk.Change{Address: "a", Action: sdk.ActionChange, After: []byte(`{"n":2}`), Forecast: true}, true},
		"another action":  {sdk.Change{Address: "a", Action: sdk.ActionDestroy, Forecast: true}, false},
		"another address": {sdk.Change{Address: "b", Action: sdk.ActionChange, Forecast: true}, false},
		"a bound value":   {sdk.Change{Address: "a", Action: sdk.ActionChange, After: []byte(`{"n":1}`)}, false},
	} {
		if same := bytes.Equal(read(test.change).Fingerprint, first.Fingerprint); same != test.same {
			t.Errorf("with %s the fingerprint is the same: %t", name, same)
		}
	}
}
