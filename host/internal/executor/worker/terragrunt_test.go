package worker

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

func TestWhichMocksTerragruntWouldTake(t *testing.T) {
	const mocks = `"mock_outputs": {"id": "x", "more": "x", "tags": {"a": {"b": "x"}}}`
	applied := plan.Outputs{"id": {Value: json.RawMessage(`"real"`)}, "tags": {Value: json.RawMessage(`{"a": {}}`)}}
	for _, c := range []struct {
		settings string
		outputs  plan.Outputs
		want     string
	}{
		{``, nil, "id more tags"},
		{``, applied, ""},
		{`, "mock_outputs_merge_strategy_with_state": "no_merge"`, applied, ""},
		{`, "mock_outputs_merge_strategy_with_state": "shallow"`, applied, "more"},
		{`, "mock_outputs_merge_with_state": true`, applied, "more"},
		{`, "mock_outputs_merge_strategy_with_state": "deep_map_only"`, applied, "more tags"},
	} {
		var d dependency
		if err := json.Unmarshal([]byte("{"+mocks+c.settings+"}"), &d); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(d.mocked(c.outputs), " "); got != c.want {
			t.Errorf("with %q and %d outputs: got %q, want %q", c.settings, len(c.outputs), got, c.want)
		}
	}
}

func TestAStateIsTheSameHoweverItIsReached(t *testing.T) {
	place := func(config string) string { return placeOfState("s3", json.RawMessage(config)) }
	state := place(`{"bucket": "b", "key": "k", "dynamodb_table": "locks"}`)
	if state != place(`{"bucket": "b", "key": "k", "use_lockfile": true}`) || state == place(`{"bucket": "b", "key": "other"}`) {
		t.Errorf("the place is %s", state)
	}
}
