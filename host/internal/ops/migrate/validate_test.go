package migrate

import (
	"fmt"
	"strings"
	"testing"
)

func TestValidateSortsChangesAndHidesSecrets(t *testing.T) {
	change := func(address, actions, more string) string {
		return fmt.Sprintf(`{"address": %q, "mode": "managed", "change": {"actions": [%s]%s}}`, address, actions, more)
	}
	changes := []string{
		change(`module.b["x.y"].aws_vpc.this["a.b]"]`, `"create"`, `, "after": {"cidr_block": "x"}`),
		change(`aws_subnet.other`, `"delete"`, ""),
		change(`aws_subnet.replaced`, `"delete", "create"`, `, "importing": {"id": "s"}, "before": {"az": "a"}, "after": {"az": "b"}, "replace_paths": [["az"]]`),
		change(`aws_subnet.fine`, `"no-op"`, `, "importing": {"id": "f"}`),
		change(`aws_eip.new`, `"create"`, ""),
		change(`aws_ssm_parameter.p`, `"update"`, `, "before": {"value": "hunter2", "tags": {"n": 9007199254740992}},
			"after": {"value": "hunter3", "tags": {"n": 9007199254740993}}, "after_sensitive": {"value": true}`),
	}
	p := load(t, ReadPlan, fmt.Sprintf(`{"format_version": "1.2", "planned_values": {}, "resource_changes": [%s], "resource_drift": [%s]}`,
		strings.Join(changes, ","), change("aws_eip.moved", `"update"`, `, "before": {"a": 1}, "after": {"a": 2}`)))

	report := Validate(stateOf(t, "module.a.aws_vpc.this"), p, itemsFrom(t, "{type: aws_subnet}"))
	describe := func(findings []Finding) (text string) {
		for _, f := range findings {
			text += fmt.Sprintln(f.Address, f.Action, f.Drift, f.Attributes)
		}
		return text
	}
	equal(t, describe(report.Misplaced), `aws_subnet.replaced replace false [az: "a" -> "b" (forces replacement)]
module.b["x.y"].aws_vpc.this["a.b]"] add false []
`)
	equal(t, describe(report.Missed), "aws_subnet.other destroy false []\n")
	equal(t, describe(report.Changed), `aws_ssm_parameter.p change false [tags.n: 9007199254740992 -> 9007199254740993 value: (sensitive) -> (sensitive)]
aws_eip.moved change true [a: 1 -> 2]
`)
}
