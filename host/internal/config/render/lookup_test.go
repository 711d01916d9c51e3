package render

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/sdk"
)

var cacheModule = files{
	"modules/x/cache/outputs.tf":       `output "url" { value = "" }`,
	"modules/x/cache/main.tf":          `output "hosts" { value = [] }`,
	"modules/x/cache/agent_input.yaml": "owner: '{{ .module.name }}'\nfiles: {app.ini: [80, 443]}\nrule: |\n  max(1, 2)\n",
}

func TestTagsInOpenTofuInputs(t *testing.T) {
	for tag, want := range map[string]string{
		".agent.accountId":        `"012345678901"`,
		".agent.region":           `"eu-west-1"`,
		".agent.organizationId":   `""`,
		".agent.providerDomain":   `"example.net"`,
		".agent.tenant":           `"t1"`,
		".agent.version.base.lan": `"v1.0.0"`,
		".config.prefix":          `"qa"`,
		".step.name":              `"app"`,
		".module.name":            `"web"`,
		".module.source":          `"x/site"`,
		".tmodule.network":        `"lan"`,
		".toptmodule.absent":      `""`,
		".tsmodule.cache":         `"cdn"`,

		".output.base.lan.id":                  `"net-1"`,
		".toutput.network.big":                 `"12345678901234567890"`,
		".toutput.network.a/b":                 `"true"`,
		".toutput.network.subnets":             `"\"a\",\"b\",\"c\""`,
		".toutput.network.subnets[2]":          `"c"`,
		".toutput.network.subnets[1-2]":        `"\"b\",\"c\""`,
		".toutput.network.zones[eu-1]":         `"{\"ids\":[7]}"`,
		".toutput.network.zones[0]":            `"zero"`,
		".toutput.network.zones[eu-1][ids][0]": `"7"`,
		".toutput.network.kept/here":           `"stored"`,
		".toutput.legacy.id":                   `"old-1"`,
		".output-custom.team":                  `"ann,bo,cy"`,
		".output-custom.team[1]":               `"bo"`,
		".output-custom.team[0-1]":             `"\"ann\",\"bo\""`,

		".optout.data.db.host":      `""`,
		".optout.nowhere.else.host": `""`,
		`.toptout.network.blank | .toptout.network.unset | .toptout.network.no_items | "d"`: `"d"`,
		`.toptout.network.subnets[9] | .toptout.network.zones[us] | "d"`:                    `"d"`,
		".toptout.network.id | .toutput.absent.id":                                          `"net-1"`,
		".toptout.database.id | .toptout.network.id | required":                             `"net-1"`,

		".toutput.cache.url":          `module.cdn.url`,
		".toptout.cache.hosts[1]":     `module.cdn.hosts[1]`,
		".toutput.cache.hosts[a-b]":   `module.cdn.hosts["a-b"]`,
		".toutput.cache.hosts[0-1]":   `[module.cdn.hosts[0], module.cdn.hosts[1]]`,
		`.toptout.cache.absent | "d"`: `"d"`,

		".tinput.cache.owner":            `"cdn"`,
		".tinput.cache.prefix":           `"qa-app-cdn"`,
		".tinput.cache.files.app.ini[1]": `"443"`,
		".tinput.cache.rule":             `max(1, 2)`,
		".toptin.cache.absent":           `""`,
		".toptin.network.absent":         `""`,
	} {
		t.Run(tag, func(t *testing.T) {
			result := mustRender(t, withInputs(t, config.TypeTerraform, "x: '{{ "+tag+" }}'", cacheModule))
			wantHCL(t, result.Files["main.tf"], "x = "+want)
		})
	}
}

func TestMistakesThatNeedFacts(t *testing.T) {
	for tag, want := range map[string]string{
		".agent.vaultId":                    "this backend has no vaultId",
		".agent.version.data.db":            "is not known",
		".output-custom.absent":             "terrace add-custom --key absent",
		".output-custom.binary":             "not UTF-8",
		".output-custom.token[0]":           "is text, not a list",
		".toptout.network.key[0]":           "is text, not a list",
		".toutput.network.subnets[1-3]":     "has no item 3",
		".toptout.network.subnets[2-1]":     "write [1-2]",
		".toptout.network.subnets[a]":       "has no keys",
		".toutput.network.zones[us]":        `has no key "us"`,
		".toptout.network.blank | required": "lan__blank of step base is empty",
	} {
		in := withInputs(t, config.TypeTerraform, "a: '{{ .output-custom.token }}'\nx: '{{ "+tag+" }}'", nil)
		if _, diagnostics := Needs(in); len(diagnostics) > 0 {
			t.Errorf("%s: without facts: %v", tag, diagnostics)
		}
		_, err := Step(in, sampleFacts())
		got := fmt.Sprint(err)
		if errors.As(err, new(*MissingOutputs)) || !errors.As(err, new(diag.List)) ||
			!strings.HasPrefix(got, "config/app/web.yaml:2: {{ "+tag+" }}: ") || !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %q, want %q", tag, got, want)
		}
	}
}

func TestMistakesThatNeedNoFacts(t *testing.T) {
	doubling := "k0: " + strings.Repeat("x", 1<<10) + "\n"
	for i := 1; i < 20; i++ {
		doubling += fmt.Sprintf("k%d: '{{ .tinput.site.k%d }}{{ .tinput.site.k%[2]d }}'\n", i, i-1)
	}
	for _, test := range []struct {
		inputs string
		others files
		want   string
	}{
		{"a: |\n  [\n    1 2,\n  ]", nil, "web.yaml:3: not valid HCL"},
		{"a: |\n  1\n  other = 2", nil, "web.yaml:3: not valid HCL"},
		{"a: module.x y", nil, "web.yaml:1: not valid HCL"},
		{"a b: 1", nil, "cannot be the name of an input"},
		{"source: x", nil, "no input named source"},
		{"a: {qa: 1, '{{ .config.prefix }}': 2}", nil, "two keys of this map are equal"},
		{"a: {'{{ .toutput.cache.url }}': 1}", nil, "a key cannot hold"},
		{"a: '{{ .tinput.cache.b }}'", nil, `module "cdn" has no input b`},
		{"a: '{{ .toptin.cache.b | .toptout.cache.b | required }}'", cacheModule, "no value in the chain is set"},
		{"a: '{{ .tinput.cache.b }}'", files{"config/app/cdn.yaml": "b: ['{{ .toptin.site.a }}']"}, "cycle: .tinput.cache.b -> .toptin.site.a -> .tinput.cache.b"},
		{doubling, nil, "more than 16 MiB"},
		{"", files{"modules/x/site/agent_input.yaml": "\na: '{{ .toutput.absent.id }}'"}, `agent_input.yaml:2: {{ .toutput.absent.id }}: the config has no module of type "absent"`},
		{"", files{"modules/x/site/agent_input_aws.yaml": "[a]"}, "agent_input_aws.yaml:1: a file of inputs must be a map"},
		{"", files{"modules/x/site/outputs.tf": "\noutput {"}, "outputs.tf:2: not valid HCL"},
		{"", files{"modules/x/site/versions.tf": "terraform {"}, "versions.tf:1: not valid HCL"},
		{"", files{"providers/base.tf": "# {{ .module.name }}"}, "base.tf:1: {{ .module.name }}: a .module tag cannot be used here"},
		{"", files{"config/app/include/x.tf": "\nlocals {"}, "include/x.tf:2: not valid HCL"},
	} {
		in := withInputs(t, config.TypeTerraform, test.inputs, test.others)
		_, mistakes := Needs(in)
		_, err := Step(in, sampleFacts())
		if len(mistakes) != 1 || !strings.Contains(mistakes.Error(), test.want) || fmt.Sprint(err) != mistakes.Error() {
			t.Errorf("%.60q: want %q from both\nNeeds: %v\nStep: %v", test.inputs, test.want, mistakes, err)
		}
	}
}

func TestMissingOutputs(t *testing.T) {
	inputs := "a: '{{ .toptout.database.id | required }}'\nb: |\n  [\n  {{ .output.base.lan.subnet }}]\n"
	_, err := Step(withInputs(t, config.TypeTerraform, inputs, nil), sampleFacts())
	var missing *MissingOutputs
	var mistakes diag.List
	if !errors.As(err, &missing) || !slices.Equal(missing.Steps, []string{"base", "data"}) || !errors.As(err, &mistakes) || len(mistakes) != 2 {
		t.Fatalf("got %#v", err)
	}
	if got := mistakes[1].String(); !strings.HasPrefix(got, `config/app/web.yaml:4: {{ .output.base.lan.subnet }}: step "base"`) || !strings.Contains(got, `did you mean "subnets"`) {
		t.Errorf("got %q", got)
	}

	_, err = Step(withInputs(t, config.TypeTerraform, inputs+"c: '{{ .output-custom.absent }}'", nil), sampleFacts())
	if errors.As(err, &missing) || !errors.As(err, &mistakes) || len(mistakes) != 3 {
		t.Errorf("with a real mistake too, got %#v", err)
	}
	_, err = Step(withInputs(t, config.TypeArgoCD, "a: '{{ .toutput.cache.url }}'", nil), sampleFacts())
	if errors.As(err, &missing) || !strings.Contains(fmt.Sprint(err), "earlier step") {
		t.Errorf("a step cannot wait for itself, got %v", err)
	}
}

func TestFailedLookupIsNotTakenForAbsence(t *testing.T) {
	in := withInputs(t, config.TypeTerraform, `a: '{{ .toptout.database.id | "d" }}'`, nil)
	for name, facts := range map[string]Facts{
		"outputs":   {Outputs: func(string) (plan.Outputs, error) { return nil, sdk.ErrDenied }},
		"parameter": {Parameter: func(string) (sdk.Parameter, error) { return sdk.Parameter{}, sdk.ErrDenied }},
	} {
		if _, err := Step(in, facts); !errors.Is(err, sdk.ErrDenied) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestNeeds(t *testing.T) {
	needs := func(in Input) (all []string) {
		found, diagnostics := Needs(in)
		if len(diagnostics) > 0 {
			t.Error(diagnostics)
		}
		for _, need := range found {
			all = append(all, fmt.Sprint(need.Step, " ", need.Optional, " ", need.Pos))
		}
		return all
	}
	for _, test := range []struct {
		inputs string
		others files
		want   []string
	}{
		{"a: '{{ .tmodule.network }} {{ .agent.version.base.lan }} {{ .toutput.cache.url }}'", nil, nil},
		{"a: '{{ .toptout.network.id }}'\nb: '{{ .toutput.network.id }}'\nc: '{{ .toutput.network.id }}'", nil, []string{"base false config/app/web.yaml:2"}},
		{"a: '{{ .toptout.absent.id | .toptout.network.id | required }}'", nil, []string{"base false config/app/web.yaml:1"}},
		{"a: '{{ .toptout.database.id | .toptout.network.id | required }}'", nil, []string{"base true config/app/web.yaml:1", "data true config/app/web.yaml:1"}},
		{"a: '{{ .step.name | .toutput.network.id }}'", nil, nil},
		{"a: fixed", files{"modules/x/site/agent_input.yaml": "a: '{{ .toutput.network.id }}'\nb: '{{ .toptout.database.id }}'"}, []string{"data true modules/x/site/agent_input.yaml:2"}},
		{"", files{"providers/base.tf": `locals { a = "{{ .toutput.network.id }}" }`, "config/app/include/a.yml": "a: {{ .toutput.database.id }}"}, []string{"base false providers/base.tf:1", "data false config/app/include/a.yml:1"}},
	} {
		if diff := cmp.Diff(test.want, needs(withInputs(t, config.TypeTerraform, test.inputs, test.others))); diff != "" {
			t.Errorf("%s: %s", test.inputs, diff)
		}
	}
	if diff := cmp.Diff([]string{"data false config.yaml:6"}, needs(lastStep(t, "- {name: e, type: engine, settings: {a: '{{ .toutput.database.id }}'}}", nil))); diff != "" {
		t.Error(diff)
	}
}

func TestValuesOutsideSteps(t *testing.T) {
	cfg := lastStep(t, "x-team: {name: 007}\nnotifications: [{name: n, chat: {auth: ['Bearer {{ .output-custom.token }}'], size: 1.10}}]", nil).Config
	parameter := sampleFacts().Parameter
	if got, err := Text(cfg, config.Text{Value: "module.{{ .config.x-team.name }}\n{{ .output-custom.token }}"}, parameter); got != "module.007\nhunter2" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := Settings(cfg, cfg.Notifications[0].Settings, parameter); string(got) != `{"auth":["Bearer hunter2"],"size":1.10}` || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
	for _, text := range []string{"{{ .step.name }}", "{{ .output-custom.token }}"} {
		if _, err := Text(cfg, config.Text{Value: text}, nil); !errors.As(err, new(diag.List)) {
			t.Errorf("%s: got %v, want a mistake", text, err)
		}
	}
}

func TestAWithheldFactIsNotTakenForAnEmptyOne(t *testing.T) {
	facts := sampleFacts()
	facts.Identity.Withheld = map[string]string{"organizationId": "no right to describe it"}
	_, err := Step(withInputs(t, "terraform", `id: "{{ .agent.organizationId }}"`, nil), facts)
	if err == nil || !strings.Contains(err.Error(), "organizationId cannot be read: no right to describe it") {
		t.Errorf("got %v", err)
	}
}
