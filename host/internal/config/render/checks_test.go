package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/config"
)

// wantWarnings checks for one warning without facts for each text, in order.
func wantWarnings(t *testing.T, in Input, want ...string) {
	t.Helper()
	_, got := Needs(in)
	if got.Err() != nil || len(got) != len(want) {
		t.Fatalf("want warnings %q, got\n%v", want, got)
	}
	for i, warning := range got {
		if !strings.Contains(warning.String(), want[i]) || warning.Fix == "" {
			t.Errorf("want %q and a fix in %q", want[i], warning)
		}
	}
}

func TestInputsAreComparedWithVariables(t *testing.T) {
	const prefix = "variable \"prefix\" {}\n"
	for name, test := range map[string]struct {
		inputs, module, override string
		want                     []string
	}{
		"no prefix":        {"", `resource "a" "b" {}`, "", []string{"config.yaml:6: module \"web\" has no variable \"prefix\"\n  fix: leave it out with inputs: {prefix: null}"}},
		"prefix dropped":   {"prefix: null", `resource "a" "b" {}`, "", nil},
		"misspelt":         {"\nsizes: 1", prefix + `variable "size" { default = 1 }`, "", []string{"web.yaml:2: module \"web\" has no variable \"sizes\"\n  fix: did you mean \"size\"?"}},
		"misspelt, needed": {"sizes: 1", prefix + `variable "size" {}`, "", []string{`is the input "sizes" meant`, `did you mean "size"`}},
		"no input":         {"", prefix + `variable "size" {}`, "", []string{`config.yaml:6: variable "size" of module "web" has no default and no input`}},
		"null input":       {"size: null", prefix + `variable "size" {}`, "", []string{`web.yaml:1: variable "size"`}},
		"input from a tag": {"size: '{{ .toptout.network.id }}'", prefix + `variable "size" { type = list(string) }`, "", nil},
		"key from a tag":   {"'{{ .step.name }}': 1", prefix + `variable "size" {}`, "", nil},
		"overridden":       {"", prefix + `variable "size" { default = null }`, `variable "size" { type = number }`, nil},
		"OpenTofu's own":   {"count: 1\ndepends_on: |\n  [module.cdn]\n", prefix, "", nil},
		"declares nothing": {"a: 1", `locals {}`, "", nil},
		"not understood":   {"a: 1", prefix, "variable {{", nil},
	} {
		t.Run(name, func(t *testing.T) {
			wantWarnings(t, withInputs(t, config.TypeTerraform, test.inputs, files{"modules/x/site/main.tf": test.module, "modules/x/site/override.tf": test.override}), test.want...)
		})
	}
}

func TestRepeatedModuleWithOutputsIsRefused(t *testing.T) {
	for _, key := range repeaters {
		_, got := Needs(withInputs(t, config.TypeTerraform, key+": 2", files{"modules/x/site/outputs.tf": `output "a" { value = 1 }`}))
		if text := fmt.Sprint(got.Err()); !strings.Contains(text, `web.yaml:1: module "web" cannot take `+key+": terrace exports its outputs as module.web.NAME") {
			t.Errorf("%s: got %q", key, text)
		}
	}
}

var networkModule = files{
	"modules/x/network/outputs.tf": "output \"subnets\" {}\noutput \"a_b\" {}\noutput \"nothing\" {}\noutput \"brief\" { ephemeral = true }",
	"modules/x/network/main.tf":    `output "aside" {}`,
	"config/base/include/more.tf":  `output "lan__added" { value = 1 }`,
}

func TestOutputsOfOtherStepsAreChecked(t *testing.T) {
	for tag, want := range map[string][]string{
		".toutput.network.subnets":           nil,
		".toutput.network.a/b":               nil,
		".toutput.network.added":             nil,
		".toptout.network.subnet":            nil,
		".toutput.database.unread":           nil,
		".output.base.lan.subnet":            {"no output \"subnet\"; only a fallback parameter can supply it\n  fix: did you mean \"subnets\"?"},
		".toptout.network.subnet | required": {`web.yaml:1: {{ .toptout.network.subnet | required }}: the outputs.tf of module "lan"`},
		".toptout.network.aside":             {`declares output "aside" in main.tf`},
		".toutput.network.brief":             {"is ephemeral"},
	} {
		t.Run(tag, func(t *testing.T) {
			wantWarnings(t, withInputs(t, config.TypeTerraform, "x: '{{ "+tag+" }}'", networkModule), want...)
		})
	}
}

func TestFixForAMissingOutput(t *testing.T) {
	for tag, want := range map[string]string{
		".toutput.database.id":     `apply step "data" first`,
		".toutput.network.subnet":  `did you mean "subnets"?`,
		".toutput.network.unheard": `the outputs.tf of module "lan" declares no output "unheard"`,
		".toutput.network.aside":   "move it to outputs.tf",
		".toutput.network.unset":   "its value is null: use .toptout",
		".output.base.lan.nothing": "its value is null: use .optout; or, if it is new",
		".output.base.old.unheard": "check the key",
	} {
		_, err := Step(withInputs(t, config.TypeTerraform, "x: '{{ "+tag+" }}'", networkModule), sampleFacts())
		if _, fix, _ := strings.Cut(fmt.Sprint(err), "fix: "); !strings.Contains(fix, want) || strings.Contains(fix, `"base" first`) {
			t.Errorf("%s: got %q, want %q", tag, err, want)
		}
	}
}

func TestProviderSettingsThatApplyToNothing(t *testing.T) {
	const aws, kubernetes = "{aws: {default_tags: {tags: {a: b}}}}", "{kubernetes: {ignore_labels: [a]}}"
	for name, test := range map[string]struct {
		own, top, required, file string
		want                     []string
	}{
		"own input":          {"{inputs: {zone: a}}", "{}", "", "", []string{`config.yaml:6: no provider file of step "app" has a variable "zone"`}},
		"top-level input":    {"{}", "{inputs: {zone: a}}", "", "", nil},
		"no block":           {"{}", aws, "aws = {}", "", []string{`config.yaml:7: provider.aws.default_tags has no effect on step "app"`}},
		"no block, own":      {kubernetes, "{}", "kubernetes = {}", "", []string{"providers/kubernetes.tf"}},
		"not required":       {"{}", aws, "tls = {}", "", nil},
		"not required, own":  {aws, "{}", "", "", []string{"no module of the step requires aws"}},
		"taken by its block": {aws, kubernetes, "aws = {}", `provider "aws" {}`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			wantWarnings(t, lastStep(t, "- {name: app, type: terraform, provider: "+test.own+", modules: [{name: web, source: x/site}]}\nprovider: "+test.top,
				files{"modules/x/site/versions.tf": requires(test.required), "providers/aws.tf": test.file}), test.want...)
		})
	}
}

func TestFixForAMissingParameterNamesTheEnvironment(t *testing.T) {
	for _, test := range []struct{ path, cloud, want string }{
		{"envs/dev.yaml", "local", " --config envs/dev.yaml"},
		{"ann's envs/dev.yaml", "", ` --config 'ann'\''s envs/dev.yaml'`},
		{"", "local", " --cloud local"},
		{"", "", ""},
	} {
		cfg := &config.Config{Tree: config.Tree{Path: test.path}, Cloud: config.Text{Value: test.cloud}}
		if _, err := Text(cfg, config.Text{Value: "{{ .output-custom.k }}"}, nil); !strings.HasSuffix(fmt.Sprint(err), "terrace add-custom --key k"+test.want) {
			t.Errorf("%+v: got %v", test, err)
		}
	}
}
