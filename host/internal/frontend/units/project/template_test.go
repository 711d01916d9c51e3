package project

import (
	"strconv"
	"strings"
	"testing"
)

var withValues = environment("dev, labels: {tier: low}", `values: {big: 9007199254740993, v: 1.10, on: false, none: null, zones: [a, b], db: {a.b: c, max-size: 3},
  odd: "a\": {b}\n# {{ values.v }}", policy: Retain, vpc: {fromUnit: {unit: net, output: id}}}`)

func TestSubstitutions(t *testing.T) {
	for template, want := range map[string]string{
		"{{ values.big }}":                                `9007199254740993`,
		"{{values.v}}":                                    `1.10`,
		"{{\u00A0values.v }}":                             `1.10`,
		"{{ values.on }}":                                 `false`,
		"{{ values.none }}":                               `null`,
		"{{ values.zones }}":                              `["a","b"]`,
		"{{ values.zones[1] }}{{ values.zones.0 }}":       `"ba"`,
		"{{ values.db['a.b'] }}-{{ values.db.max-size }}": `"c-3"`,
		" {{ values.v }}":                                 `" 1.10"`,
		"{{ environment.name }}/{{ environment.labels.tier }}/{{ environment.prefix }}": `"dev/low/dev"`,
		"{{ values.odd }}":                                       `"a\": {b}\n# {{ values.v }}"`,
		"x{{ values.odd }}":                                      `"xa\": {b}\n# {{ values.v }}"`,
		"${x} %{ if } ${#a} {%s }} $${y}":                        `"${x} %{ if } ${#a} {%s }} $${y}"`,
		"{{ '{{' }} .Values.x }}":                                `"{{ .Values.x }}"`,
		"a{% raw %}{{ b | c }}{% d %}{% endraw %}{{ values.v }}": `"a{{ b | c }}{% d %}1.10"`,
	} {
		t.Run(template, func(t *testing.T) {
			app := sound(t, files{"a.yaml": withValues + unit("app", "variables: {v: "+strconv.Quote(template)+"}")}).Unit("app")
			same(t, string(app.Variables.Get("v").JSON()), want)
		})
	}
}

func TestTemplatesReachKeysFieldsAndReferences(t *testing.T) {
	long := strings.Repeat("${x}", 50_000)
	e := sound(t, files{"a.yaml": withValues +
		unit("net", "outputs: {id: {type: string}}") +
		unit("app", "variables: {'{{ environment.name }}_vpc': '{{ values.vpc }}', long: '"+long+"'}") +
		unit("old", "enabled: '{{ values.on }}', deletionPolicy: '{{ values.policy }}', workspace: '{{ values.missing }}', dependsOn: [gone]")})
	app := e.Unit("app")
	if len(app.References) != 1 || app.References[0].Node != app.Variables.Get("dev_vpc") || app.Variables.Get("long").Text != long {
		t.Errorf("got %+v", app.References)
	}
	if unitNames(e.Units) != "app net" || unitNames(e.Disabled) != "old" || !e.Disabled[0].Retain {
		t.Errorf("got %s, and disabled %s", unitNames(e.Units), unitNames(e.Disabled))
	}
}

func TestTemplateMistakes(t *testing.T) {
	for template, want := range map[string]string{
		"{{ values.zoness }}":            `environment "dev" has no values.zoness` + "\n  fix: did you mean \"zones\"?",
		"{{ values.zones[2] }}":          "has no values.zones[2]",
		"{{ environment.region }}":       "name, labels, prefix",
		"a{{ values.zones }}":            "is a list",
		"a{{ values.none }}":             "is nothing",
		"{{ values.v | default('x') }}":  `the filter "default"`,
		"{% if values.on %}a{% endif %}": "{% block %}",
		"a {# b #}":                      "{# comment #}",
		"{{ values.v + 1 }}":             "cannot hold an expression",
		"{{ secrets.hunter2 }}":          "one of values or environment",
		"{{hunter2":                      "not closed",
	} {
		t.Run(template, func(t *testing.T) {
			refused(t, files{"env.yaml": withValues, "a.yaml": unit("app", "variables: {v: "+strconv.Quote(template)+"}")}, "a.yaml:4: ", want)
		})
	}
	block := "apiVersion: " + UnitsAPI + "\nkind: OpenTofu\nmetadata: {name: app}\nspec:\n  source: {path: a}\n  variables:\n"
	for rest, want := range map[string]string{
		"    a: |\n      b\n      {{ values.x }}\n":     "a.yaml:9: ",
		"    a: {{ values.v }}\n":                       `"{{ values.region }}"`,
		"    {% if values.on %}\n    a: 1\n":            "a.yaml:7: " + blockMessage,
		"    dev: 1\n    '{{ environment.name }}': 2\n": "set twice",
	} {
		t.Run(rest, func(t *testing.T) { refused(t, files{"env.yaml": withValues, "a.yaml": block + rest}, want) })
	}
}
