package plan_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/sdk"
)

func parse(t *testing.T, fields string, secrets *mask.Masker) *plan.Plan {
	t.Helper()
	p, err := plan.FromJSON([]byte(`{"format_version":"1.2",`+fields+`}`), secrets)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func resources(changes ...string) string {
	return `"resource_changes":[` + strings.Join(changes, ",") + `]`
}

func update(values string) string {
	return `{"address":"a.b","mode":"managed","change":{"actions":["update"],` + values + `}}`
}

func lines(changes []plan.Change) []string {
	var all []string
	for _, change := range changes {
		for _, a := range change.Attributes {
			all = append(all, fmt.Sprintf("%s: %s -> %s%s", a.Path, a.Before, a.After, map[bool]string{true: " !"}[a.ForcesReplacement]))
		}
	}
	return all
}

func TestWhatCounts(t *testing.T) {
	for change, want := range map[string]string{
		`"change":{"actions":["no-op"]}`:                             "no changes",
		`"mode":"data","change":{"actions":["read"]}`:                "no changes",
		`"mode":"ephemeral","change":{"actions":["open"]}`:           "no changes",
		`"change":{"actions":["create"]}`:                            "1 to add",
		`"change":{"actions":["delete","create"]}`:                   "1 to replace",
		`"change":{"actions":["create","delete"]}`:                   "1 to replace",
		`"deposed":"00ff","change":{"actions":["delete"]}`:           "1 to destroy",
		`"change":{"actions":["forget"]}`:                            "1 to forget",
		`"change":{"actions":["forget","create"]}`:                   "1 to add, 1 to forget",
		`"change":{"actions":["create","forget"]}`:                   "1 to add, 1 to forget",
		`"previous_address":"a.old","change":{"actions":["no-op"]}`:  "1 to move",
		`"change":{"actions":["no-op"],"importing":{}}`:              "1 to import",
		`"change":{"actions":["update"],"importing":{"id":"i-123"}}`: "1 to change, 1 to import",
		`"change":{"actions":["teleport"]}`:                          "1 other action",
	} {
		p := parse(t, resources(`{"address":"a.b",`+change+`}`), nil)
		if got := p.Counts().String(); got != want || p.Empty() != (want == "no changes") {
			t.Errorf("%s gives %q, want %q", change, got, want)
		}
	}
}

func TestChangesAreSortedAndNamed(t *testing.T) {
	secrets := mask.New()
	secrets.Add("hunter22", "pin")
	p := parse(t, resources(
		`{"address":"z.z[\"pin\"]","previous_address":"z.z[\"a-hunter22\"]","change":{"actions":["teleport","create"]}}`,
		`{"address":"a.a","deposed":"00ff","change":{"actions":["delete"]}}`,
		`{"address":"a.a","change":{"actions":["forget"],"before":{"id":"stays"}}}`,
	)+`,"action_invocations":[{"address":"action.x.y"}]
	   ,"output_changes":{"same":{"actions":["no-op"]},"new":{"actions":["create"],"after":[1]}}`, secrets)
	want := []plan.Change{
		{Address: "a.a", Action: plan.Forget},
		{Address: "a.a (deposed 00ff)", Action: plan.Destroy},
		{Address: "action.x.y", Action: "invoke"},
		{Address: `z.z["(sensitive)"]`, MovedFrom: `z.z["a-(sensitive)"]`, Action: "teleport,create"},
		{Address: "new", Action: plan.Add, Attributes: []plan.Attribute{{Path: "value[0]", After: "1"}}},
	}
	if diff := cmp.Diff(want, slices.Concat(p.Resources, p.Outputs)); diff != "" {
		t.Error(diff)
	}
}

func TestAttributes(t *testing.T) {
	for name, test := range map[string]struct {
		values string
		want   []string
	}{
		"nested": {`"before":{"same":1,"tags":{"a.io/b":"<x>"},"l":[{"n":1},2]},"after":{"same":1,"tags":{"a.io/b":"y","c":true},"l":[{"n":2}]}`,
			[]string{"l[0].n: 1 -> 2", "l[1]: 2 -> ", `tags["a.io/b"]: "<x>" -> "y"`, "tags.c:  -> true"}},
		"big numbers": {`"before":{"n":9007199254740992},"after":{"n":9007199254740993}`,
			[]string{"n: 9007199254740992 -> 9007199254740993"}},
		"unknown": {`"before":{"id":"a","m":{"k":1},"x":1},"after":{"x":[1,null]},"after_unknown":{"id":true,"m":true,"x":[false,true]}`,
			[]string{`id: "a" -> (known after apply)`, `m: {"k":1} -> (known after apply)`, "x: 1 -> [1,(known after apply)]"}},
		"null to empty": {`"before":{"l":null},"after":{"l":[]}`, []string{"l:  -> []"}},
		"forces replacement": {`"before":{"a":[{"x":1,"y":1}],"b":{"c":1}},"after":{"a":[{"x":2,"y":2}],"b":{"c":2}},"replace_paths":[["a",0,"x"],["b"]]`,
			[]string{"a[0].x: 1 -> 2 !", "a[0].y: 1 -> 2", "b.c: 1 -> 2 !"}},
		"marked before only": {`"before":{"p":true},"after":{"p":false},"before_sensitive":{"p":true}`, []string{"p: # -> #"}},
		"marked after only":  {`"before":{"p":true},"after":{"p":false},"after_sensitive":{"p":true}`, []string{"p: # -> #"}},
		"only the mark":      {`"before":{"p":true},"after":{"p":true},"after_sensitive":{"p":true}`, []string{"p: # -> #"}},
		"marked and equal":   {`"before":{"p":"v"},"after":{"p":"v"},"before_sensitive":{"p":true},"after_sensitive":{"p":true}`, nil},
		"marked map keeps its keys": {`"before":{"m":null},"after":{"m":{"key":"v"}},"after_sensitive":{"m":true}`,
			[]string{"m:  -> #"}},
		"marked inside a replaced value": {`"before":{"m":{"k":true}},"after":{"m":"text"},"before_sensitive":{"m":{"k":true}}`,
			[]string{"m: # -> #"}},
		"marked elsewhere": {`"before":{"copy":"x"},"after":{"p":"fresh","copy":"is fresh"},"after_sensitive":{"p":true}`,
			[]string{"copy: # -> #", "p:  -> #"}},
		"known secret on one side": {`"before":{"p":"the old one"},"after":{"p":"x aHVudGVyMjI="}`, []string{"p: # -> #"}},
		"short secret":             {`"before":{"p":1,"q":"a"},"after":{"p":42,"q":"420"}`, []string{"p: # -> #", `q: "a" -> "420"`}},
		"secret key":               {`"before":{"m":{}},"after":{"m":{"hunter22":1}}`, []string{`m["#"]:  -> 1`}},
		"secret key inside":        {`"before":{"m":{"hunter22":1}},"after":{"m":2}`, []string{"m: # -> #"}},
	} {
		t.Run(name, func(t *testing.T) {
			secrets := mask.New()
			secrets.Add("hunter22", "42")
			got := strings.Join(lines(parse(t, resources(update(test.values)), secrets).Resources), "\n")
			if want := strings.ReplaceAll(strings.Join(test.want, "\n"), "#", plan.Hidden); got != want {
				t.Errorf("got\n%s\nwant\n%s", got, want)
			}
		})
	}
}

func TestSensitiveValuesJoinTheMasker(t *testing.T) {
	secrets := mask.New()
	parse(t, `
"prior_state":{"values":{
  "outputs":{"s":{"sensitive":true,"value":{"k":12345678901234567890123}},"p":{"value":"plain"}},
  "root_module":{"child_modules":[{"resources":[{"values":{"l":["plain","prior"]},"sensitive_values":{"l":[false,true]}}]}]}}},
"planned_values":{"root_module":{"resources":[{"values":{"p":"planned"},"sensitive_values":{"p":true}}]}},
"output_changes":{"o":{"actions":["update"],"before":"output","before_sensitive":true}},
"variables":{"v":{"value":"variable"},"w":{"value":"plain"}},
"configuration":{"root_module":{"variables":{"v":{"sensitive":true}}}}`, secrets)
	if diff := cmp.Diff([]string{"12345678901234567890123", "output", "planned", "prior", "variable"}, secrets.Secrets()); diff != "" {
		t.Error(diff)
	}
}

func TestDriftLeavesOutNoise(t *testing.T) {
	p := parse(t, `"resource_drift":[`+strings.Join([]string{
		update(`"before":{"tags":null,"l":[{"s":null}],"t":[]},"after":{"tags":{},"l":[{"s":""}],"t":null}`),
		update(`"before":{"p":{"a":null}},"after":{"p":{"a":[]}},"after_sensitive":{"p":true}`),
		update(`"before":{"tags":null,"size":1},"after":{"tags":{},"size":2}`),
		`{"address":"moved.a","previous_address":"moved.b","change":{"actions":["no-op"]}}`,
		`{"address":"gone.a","change":{"actions":["delete"],"before":{}}}`,
	}, ",")+`]`, nil)
	want := []plan.Change{
		{Address: "a.b", Action: plan.Update, Attributes: []plan.Attribute{{Path: "size", Before: "1", After: "2"}}},
		{Address: "gone.a", Action: plan.Destroy},
	}
	if diff := cmp.Diff(want, p.Drift); diff != "" {
		t.Error(diff)
	}
	if !p.Empty() || !bytes.Equal(p.Fingerprint, plan.Unchanged().Fingerprint) {
		t.Error("drift alone made the plan differ from an empty one")
	}
}

func TestFingerprint(t *testing.T) {
	const first = `{"address":"a.a","previous_address":"a.old","change":{"actions":["delete","create"],"importing":{"id":"i-1"},
		"before":{"p":"old-secret"},"after":{"p":"new-secret","n":9007199254740992},"after_unknown":{"id":true},"after_sensitive":{"p":true}}}`
	const outputs = `,"output_changes":{"o":{"actions":["create"],"after":"out"}}`
	second := update(`"before":{"x":1,"y":1}`)
	fields := resources(first, second) + outputs
	base := parse(t, fields, nil)

	secrets := mask.New()
	secrets.Add("a.old")
	same := `"timestamp":"later",` + resources(update(`"before":{"y":1,"x":1}`), `{"address":"n.n","change":{"actions":["no-op"]}}`, first) + outputs
	if !bytes.Equal(parse(t, same, secrets).Fingerprint, base.Fingerprint) {
		t.Error("order, time, a no-op or the masker changed the fingerprint")
	}
	for from, to := range map[string]string{
		"old-secret": "other", "new-secret": "other", "0992": "0993", "i-1": "i-2", "a.old": "a.older", `"a.a"`: `"a.aa"`,
		`"id":true`: `"id":false`, `"delete","create"`: `"create","delete"`, `"out"`: `"in"`,
	} {
		if bytes.Equal(parse(t, strings.Replace(fields, from, to, 1), nil).Fingerprint, base.Fingerprint) {
			t.Errorf("changing %s kept the fingerprint", from)
		}
	}
	if shown, _ := json.Marshal(base); bytes.Contains(shown, []byte("secret")) || bytes.Contains(shown, []byte("ingerprint")) {
		t.Errorf("the plan's JSON is %s", shown)
	}
}

func TestUnreadablePlanIsNeverEmpty(t *testing.T) {
	for _, text := range []string{"", "{}", `{"format_version":"2.0"}`, `{"format_version":"1.2","errored":true}`, `{"format_version":"1.2","resource_ch`} {
		if _, err := plan.FromJSON([]byte(text), nil); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestFromEngine(t *testing.T) {
	secrets := mask.New()
	changes := []sdk.Change{
		{Address: "b", Action: sdk.ActionChange, Before: []byte(`{"k":"old-token"}`), After: []byte(`{"k":"new-token"}`), Sensitive: true},
		{Address: "a", Action: sdk.ActionAdd, After: []byte(`{"n":12345678901234567890}`)},
		{Address: "c", Action: sdk.ActionReplace},
		{Address: "d", Action: sdk.ActionDestroy},
		{Address: "e", Action: "keep"},
	}
	p, err := plan.FromEngine(sdk.Plan{Changes: changes}, secrets)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"n:  -> 12345678901234567890", "value: (sensitive) -> (sensitive)"}, lines(p.Resources)) +
		cmp.Diff(plan.Counts{Add: 1, Change: 1, Replace: 1, Destroy: 1, Other: 1}, p.Counts()) +
		cmp.Diff([]string{"new-token", "old-token"}, secrets.Secrets()); diff != "" {
		t.Error(diff)
	}
	changes[0].After = []byte("{} {")
	if _, err := plan.FromEngine(sdk.Plan{Changes: changes}, secrets); err == nil {
		t.Error("a value that is not JSON was accepted")
	}
}

func TestOutputsFromState(t *testing.T) {
	got, err := plan.OutputsFromState([]byte(`{"version":4,"outputs":{"o":{"value":[ 12345678901234567890 ],"type":["list", "number"],"sensitive":true}}}`))
	want := plan.Outputs{"o": {Sensitive: true, Type: []byte(`["list","number"]`), Value: []byte("[12345678901234567890]")}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if _, err := plan.OutputsFromState([]byte(`{"encrypted_data":"AA==","encryption_version":"v0"}`)); !errors.Is(err, plan.ErrEncrypted) {
		t.Errorf("an encrypted state gave %v", err)
	}
	for _, state := range []string{"", `{"version":4,"outp`, `{"version":3}`} {
		if _, err := plan.OutputsFromState([]byte(state)); err == nil {
			t.Errorf("%q was accepted", state)
		}
	}
}

func TestOutputHolds(t *testing.T) {
	secrets := mask.New()
	secrets.Add("hunter22")
	for value, want := range map[string]bool{`{"a":["x hunter22"]}`: true, `{"hunter22":1}`: true, `{"a":["x"]}`: false} {
		if got := (plan.Output{Value: []byte(value)}).Holds(secrets); got != want {
			t.Errorf("%s: got %t", value, got)
		}
	}
}

func TestAPlanMakesSecretsWhereAValueIsBothUnknownAndSensitive(t *testing.T) {
	for marks, want := range map[string]bool{
		`"after_unknown":{"key":true},"after_sensitive":{"key":true}`:                            true,
		`"after_unknown":{"login":true},"after_sensitive":{"login":[{"password":true}]}`:         true,
		`"after_unknown":{"users":[{},{"key":true}]},"after_sensitive":{"users":true}`:           true,
		`"after_unknown":{"id":true},"after_sensitive":{"key":true}`:                             false,
		`"after_unknown":{"users":[{"key":true}]},"after_sensitive":{"users":[{},{"key":true}]}`: false,
	} {
		if got := parse(t, resources(update(`"before":{},"after":{},`+marks)), mask.New()).MakesSecrets; got != want {
			t.Errorf("MakesSecrets = %v with %s", got, marks)
		}
	}
}
