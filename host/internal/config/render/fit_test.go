package render

import (
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/config"
)

func TestValuesFollowTheirType(t *testing.T) {
	words := strings.NewReplacer("LIST", "'{{ .toutput.network.subnets[0-1] }}'", "MAP", "'{{ .toutput.network.zones[eu-1] }}'", "NOTHING", "'{{ .toptout.network.absent }}'")
	for _, test := range []struct{ kind, input, want string }{
		{"object({ids=list(string)})", "{ids: LIST}", `x = {\nids = ["a", "b"]\n}`},
		{"map(object({ids=optional(set(string), [])}))", "{k: {ids: LIST}}", `x = {\nk = {\nids = ["a", "b"]\n}\n}`},
		{"object({ids=string})", "{ids: LIST}", `x = {\nids = "\"a\",\"b\""\n}`},
		{"object({ids=optional(list(string)), v=string})", "{ids: NOTHING, v: 1.10}", `x = {\nv = "1.10"\n}`},
		{"list(string)", "[LIST, c]", `x = ["a", "b", "c"]`},
		{"set(string)", "[NOTHING, c, '{{ .toptout.network.no_items }}']", `x = ["c"]`},
		{"list(string)", `['{{ .toptout.network.absent | "" }}', '{{ .toutput.network.blank }}']`, `x = ["", ""]`},
		{"list(list(string))", "[LIST]", `x = [["a", "b"]]`},
		{"list(map(any))", "[MAP]", `x = [{\nids = [7]\n}]`},
		{"tuple([string, list(string), bool])", "[NOTHING, LIST, on]", `x = ["", ["a", "b"], true]`},
		{"list(string)", "NOTHING", ""},
		{"map(string)", "'{{ .toptout.absent.a | .toptout.network.unset }}'", ""},
		{"list(string)", "'{{ .toptout.network.no_items }}'", "x = []"},
		{"string", "NOTHING", `x = ""`},
		{"bool", "yes", "x = true"},
		{"bool", "Off", "x = false"},
		{"bool", "'yes'", `x = "yes"`},
		{"string", "no", `x = "no"`},
		{"map(bool)", "{a: no}", `x = {\na = false\n}`},
	} {
		t.Run(test.kind+" "+test.input, func(t *testing.T) {
			result := mustRender(t, withInputs(t, config.TypeTerraform, "x: "+words.Replace(test.input),
				files{"modules/x/site/variables.tf": `variable "x" { type = ` + test.kind + " }"}))
			wantHCL(t, result.Files["main.tf"], "prefix = \"qa-app-web\"\n"+strings.ReplaceAll(test.want, `\n`, "\n")+"\n}")
		})
	}
}

func TestNullDropsThePrefix(t *testing.T) {
	for source, address := range map[string]string{"x/site": "./modules/x/site", "git::https://example.org/m.git": "git::https://example.org/m.git"} {
		result := mustRender(t, lastStep(t, "- {name: app, type: terraform, modules: [{name: web, source: '"+source+"', inputs: {prefix: null}}]}", nil))
		wantHCL(t, result.Files["main.tf"], "module \"web\" {\nsource = \""+address+"\"\n}")
	}
}
