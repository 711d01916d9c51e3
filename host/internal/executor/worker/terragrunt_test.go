package worker

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/internal/testing/expect"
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

func TestEachSpellingOfAnOptionReachesItsCommand(t *testing.T) {
	parsed, err := parseOptions([]string{"-var", "a=1", "--var=b=-x", "-var-file", "f", "-auto-approve", "-parallelism", "3", "-target", "x.y", "-backup=-", "-refresh=false", "-out", "p"})
	expect.OK(t, err)
	expect.Equal(t, "the plan's", parsed.except(applyOptions, droppedOptions), []string{"-var=a=1", "--var=b=-x", "-var-file=f", "-parallelism=3", "-target=x.y", "-refresh=false"})
	expect.Equal(t, "the apply's", parsed.only(sharedOptions, applyOptions), []string{"-parallelism=3", "-backup=-"})
	_, err = parseOptions([]string{"-no-color", "saved.tfplan"})
	expect.Error(t, err, `"saved.tfplan"`, "only the plan that it has shown")
}

func TestAUnitThatCannotRunAsUnderTerragruntIsRefused(t *testing.T) {
	const forPlan = `"p": {"commands": ["plan"], "arguments": ["-var", "a=1"]}`
	for rendered, want := range map[string]string{
		`{"engine": {"source": "x"}}`:                                                                                        "engine block",
		`{"terraform": {"extra_arguments": {` + forPlan + `}}}`:                                                              `"p" gives variables to plan and not to apply`,
		`{"terraform": {"extra_arguments": {"p": {"commands": ["plan"], "env_vars": {"TF_VAR_a": "1"}}}}}`:                   `"p" gives variables`,
		`{"terraform": {"extra_arguments": {` + forPlan + `, "a": {"commands": ["apply"], "required_var_files": ["f"]}}}}`:   "<nil>",
		`{"engine": null, "terraform": {"extra_arguments": {"p": {"commands": ["plan"], "arguments": ["-out", "tfplan"]}}}}`: "<nil>",
	} {
		var config terragruntConfig
		expect.OK(t, json.Unmarshal([]byte(rendered), &config))
		expect.Text(t, rendered, fmt.Sprint(config.check()), want)
	}
}
