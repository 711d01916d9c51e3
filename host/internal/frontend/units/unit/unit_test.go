package unit

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/project"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

func parse(t *testing.T, text string) *value.Value {
	t.Helper()
	parsed, err := value.ParseJSON([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestAnOutputMustHaveItsDeclaredType(t *testing.T) {
	types := []string{"string", "integer", "number", "boolean", "object", "array"}
	for text, fits := range map[string][]string{
		`"1"`: {"string"}, `9007199254740993`: {"integer", "number"}, `1e3`: {"integer", "number"}, `1.5`: {"number"},
		`true`: {"boolean"}, `{"a": 1}`: {"object"}, `[]`: {"array"}, ``: nil,
	} {
		for _, declared := range types {
			_, err := Declared(&project.Unit{Outputs: []project.Output{{Name: "x", Type: declared}}}, plan.Outputs{"x": {Value: []byte(text)}})
			if (err == nil) != slices.Contains(fits, declared) {
				t.Errorf("%s as %s: %v", text, declared, err)
			}
		}
	}
}

func TestATemplateIsRepeatableAndStrict(t *testing.T) {
	variables := parse(t, `{"count": 3, "values": {"ratio": 0.10, "on": true}}`)
	for text, want := range map[string]string{
		`{{ if eq .count 3 }}{{ .Values.ratio }} {{ .Values.on }}{{ end }}`: "0.10 true",
		`{{ .Values.absent }}`: `no entry for key "absent"`,
		`{{ env "HOME" }}`:     `"env" not defined`,
		`{{ randInt 1 9 }}`:    `"randInt" not defined`,
		"\n{{ if }}":           "main.tf.tpl:2",
	} {
		rendered, err := renderTemplate(templateFile, []byte(text), variables)
		if err != nil {
			rendered = []byte(err.Error())
		}
		if !strings.Contains(string(rendered), want) {
			t.Errorf("%s gives %s, want %s", text, rendered, want)
		}
	}
}

func TestStatesAreToldApartByWhatLocatesThem(t *testing.T) {
	address := func(name, block, config, workspace string) stateAddress {
		outline := hclfile.ScanFiles("", map[string][]byte{"main.tf": []byte("terraform {\n" + block + "\n}")}, false)
		return addressOf(&project.Unit{Name: name, Workspace: workspace}, outline, parse(t, config))
	}
	const partial, cloud = `backend "s3" { bucket = "b" }`, "cloud {\n workspaces { name = \"one\" }\n}"
	for what, c := range map[string]struct {
		a, b stateAddress
		same bool
	}{
		"block or config": {address("a", partial, `{"key": "k"}`, ""), address("b", `backend "s3" { key = "k" }`, `{"bucket": "b", "encrypt": true}`, ""), true},
		"keys":            {address("a", partial, `{"key": "k"}`, ""), address("b", partial, `{"key": "l"}`, ""), false},
		"workspaces":      {address("a", partial, `{"key": "k"}`, ""), address("b", partial, `{"key": "k"}`, "blue"), false},
		"computed keys":   {address("a", `backend "s3" { key = var.key }`, `{}`, ""), address("b", `backend "s3" { key = var.key }`, `{}`, ""), false},
		"one cloud":       {address("a", cloud, `{}`, ""), address("b", cloud, `{}`, ""), true},
		"two clouds":      {address("a", cloud, `{}`, ""), address("b", strings.Replace(cloud, "one", "two", 1), `{}`, ""), false},
	} {
		if (c.a == c.b) != c.same {
			t.Errorf("%s: the same state is %t, want %t", what, !c.same, c.same)
		}
	}
}

func TestPollsKeepEachIntervalAndBackOff(t *testing.T) {
	doc := &project.Environment{Name: "dev", Units: []*project.Unit{
		{Name: "fast", Interval: 10 * time.Second, RetryInterval: 5 * time.Minute},
		{Name: "slow", Interval: time.Hour, DependsOn: []project.Dependency{{Environment: "dev", Unit: "fast"}}},
	}}
	set, err := NewSet(&project.Project{}, doc, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	var polls Polls
	names, now := []string{"fast", "slow"}, time.Now()
	wantDue := func(after time.Duration, want ...string) {
		t.Helper()
		if got := polls.Due(names, now.Add(after)); !slices.Equal(got, want) {
			t.Errorf("due after %s: %v, want %v", after, got, want)
		}
	}
	wantDue(0, "fast", "slow")
	polls.Note(set, names, nil, nil, now)
	wantDue(9 * time.Second)
	wantDue(10*time.Second, "fast")
	if pause := polls.Pause(now, false); pause != 10*time.Second {
		t.Errorf("the pause is %s", pause)
	}
	for _, pause := range []time.Duration{5 * time.Minute, 10 * time.Minute, longestBackOff, longestBackOff} {
		polls.Note(set, names[:1], names[:1], nil, now)
		wantDue(pause - time.Second)
		wantDue(pause, "fast")
	}
	polls.Note(set, names[:1], nil, names[:1], now)
	wantDue(0, "slow")
	if first, second := polls.Pause(now, true), polls.Pause(now, true); first != time.Second || second != 2*time.Second {
		t.Errorf("failed rounds pause for %s and %s", first, second)
	}
}
