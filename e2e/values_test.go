package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// awkward are pieces of text that mean something to YAML, tags, HCL or JSON.
var awkward = []string{
	"$", "%", "{", "}", "${", "%{", "$${", "~}", `"`, "'", `\`, `\n`, `\u0041`, "\n", "\r", "\r\n", "\t", " ", "  ", "#", "//", "/*", "*/", "EOT", "\nEOT\n", "<<",
	"{{ .step.name }}", "var.x", ": ", "- ", "---", "|", ">", "&", "*", "!", ",", "=", "[", "]", "for", "yes", "true", "null", "~", "007", "1.10", "1e3", "0x1F", "2026-01-31",
	"ztag0_", "é", "“", "😀", "\x00", "\x1b", "\x7f", "\u0085", "\u00a0", "\u2028", "\uFEFF", "\U000E0001",
}

// generator makes values in the types that encoding/json decodes to.
type generator struct {
	*rand.Rand
	// typed leaves out what has a meaning of its own in an input: null, and text of several lines.
	typed bool
}

func (g generator) text() (text string) {
	for range g.IntN(6) {
		if piece := awkward[g.IntN(len(awkward))]; !g.typed || !strings.Contains(piece, "\n") {
			text += piece
		}
	}
	return text
}

func (g generator) value(depth int) any {
	switch kind := g.IntN(8); {
	case kind == 0:
		return json.Number(fmt.Sprintf("%d%d", g.Int64()-1<<62, g.Uint64()))
	case kind == 1:
		return json.Number(fmt.Sprintf("%d.%d7", g.IntN(2000)-1000, g.Uint64()>>g.IntN(64)))
	case kind == 2 && !g.typed:
		return []any{true, false, nil}[g.IntN(3)]
	case kind == 2:
		return g.IntN(2) == 0
	case kind == 3 && depth > 0:
		return g.list(g.IntN(4), depth-1)
	case kind == 4 && depth > 0:
		entries := map[string]any{}
		for range g.IntN(4) {
			entries[g.text()] = g.value(depth - 1)
		}
		return entries
	}
	return g.text()
}

func (g generator) list(length, depth int) []any {
	items := make([]any, length)
	for i := range items {
		items[i] = g.value(depth)
	}
	return items
}

// typedAsYAML writes a value as a person would have to, with braces escaped.
func typedAsYAML(v any) string {
	var parts []string
	switch v := v.(type) {
	case string:
		if strings.Contains(v, "{{") {
			v = "{{`" + v + "`}}"
		}
		return strconv.QuoteToASCII(v)
	case []any:
		for _, item := range v {
			parts = append(parts, typedAsYAML(item))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for key, item := range v {
			parts = append(parts, typedAsYAML(key)+": "+typedAsYAML(item))
		}
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return fmt.Sprint(v)
}

func TestAnyValueSurvivesFromTheConfigAndFromStepToStep(t *testing.T) {
	w, g := newWorld(t), generator{Rand: rand.New(rand.NewPCG(1, 2))}
	typed, values := generator{g.Rand, true}.list(200, 3), g.list(200, 3)
	var texts, framed []any
	var tags, quoted, heredocs []string
	for i := range 200 {
		text, tag := g.text(), fmt.Sprintf("{{ .output.give.m.texts[%d] }}", i)
		texts, framed = append(texts, text), append(framed, "$"+text+"{\n")
		tags, quoted, heredocs = append(tags, `"`+tag+`"`), append(quoted, `"$`+tag+`{\n"`), append(heredocs, "<<EOT\n$"+tag+"{\nEOT\n")
	}
	stored, err := json.Marshal(map[string]any{"values": values, "texts": texts})
	w.check(err)
	w.release("v1.1.0", map[string]string{
		"modules/test/give/stored.json": string(stored),
		"modules/test/give/main.tf":     "variable \"prefix\" {}\nvariable \"typed\" {}\nlocals { stored = jsondecode(file(\"${path.module}/stored.json\")) }\n",
		"modules/test/give/outputs.tf":  "output \"typed\" { value = var.typed }\noutput \"values\" { value = local.stored.values }\noutput \"texts\" { value = local.stored.texts }\n",
		"modules/test/take/main.tf":     "variable \"prefix\" {}\nvariable \"got\" {}\nvariable \"declared\" { type = list(string) }\n",
		"modules/test/take/outputs.tf":  "output \"got\" { value = merge(var.got, { declared = var.declared }, yamldecode(file(\"included.yaml\"))) }\n",
	})
	w.configure("  - {name: give, type: terraform, modules: [{name: m, source: test/give}]}\n", "  - {name: take, type: terraform, modules: [{name: m, source: test/take}]}\n")
	w.write("config/give/m.yaml", "typed: "+typedAsYAML(typed))
	list := func(items []string) string { return "[" + strings.Join(items, ",") + "]" }
	w.write("config/take/m.yaml", fmt.Sprintf("declared: '{{ .output.give.m.texts }}'\ngot:\n  alone: %s\n  typed: %q\n  values: %q\n  quoted: %q\n  heredocs: %q\n",
		list(tags), "{{ .output.give.m.typed }}\n", "{{ .output.give.m.values }}\n", list(quoted)+"\n", list(heredocs)))
	w.write("config/take/include/included.yaml", "yaml_values: {{ .output.give.m.values }}\nyaml_texts: "+list(tags))
	w.ok("run")

	var shown struct{ Outputs map[string]map[string][]any }
	decoder := json.NewDecoder(strings.NewReader(w.ok("output", "--json", "take").stdout))
	decoder.UseNumber()
	w.check(decoder.Decode(&shown))
	for way, want := range map[string][]any{
		"typed": typed, "values": values, "alone": texts, "declared": texts, "quoted": framed, "heredocs": framed, "yaml_values": values, "yaml_texts": texts,
	} {
		expect.Equal(t, way, shown.Outputs["m__got"][way], want)
	}
}

// largeValuesPass runs a step with an output of 5 MB and a warning of 1 MB in one line, and one that reads the output.
func largeValuesPass(w *world, more string) (line string) {
	large, line := strings.Repeat("0123456789", 5<<20/10), strings.Repeat("x", 1<<20)
	w.release("v1.1.0", map[string]string{
		"modules/test/give/large.txt":  large,
		"modules/test/give/line.txt":   line,
		"modules/test/give/outputs.tf": `output "large" { value = file("${path.module}/large.txt") }`,
		// Not from a provisioner, since OpenTofu itself drops such a line of one.
		"modules/test/give/main.tf":    "variable \"prefix\" {}\ncheck \"c\" {\nassert {\ncondition = var.prefix == \"\"\nerror_message = file(\"${path.module}/line.txt\")\n}\n}\n",
		"modules/test/take/main.tf":    "variable \"prefix\" {}\nvariable \"large\" {}\n",
		"modules/test/take/outputs.tf": `output "value" { value = sha256(var.large) }`,
	})
	w.configureWith(more, step("give", "give", ""), step("take", "take", `large: "{{ .output.give.m.large }}"`))
	logged := 0
	for _, e := range w.events(0, "run") {
		if e.Text == line {
			logged++
		}
	}
	expect.Equal(w.t, "the line is whole in --json", logged > 0, true)
	expect.Equal(w.t, "the digest of what the next step got", w.output("take"), fmt.Sprintf("%x", sha256.Sum256([]byte(large))))
	return line
}

func TestALargeOutputAndALongLinePassWhole(t *testing.T) {
	largeValuesPass(newWorld(t), "")
}
