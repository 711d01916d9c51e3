package e2e

import (
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

func TestExplainTracesInputsAndHidesSecrets(t *testing.T) {
	w := newWorld(t)
	const planted, spelt = "planted-Secret-4c1e", "spelt-Out-93ab"
	w.release("v1.1.0", map[string]string{
		"modules/test/other/agent_input.yaml": "shape: square\npin: older-" + spelt + "\n",
		"modules/test/other/pin.tf":           `variable "pin" { sensitive = true }`,
	})
	w.configure(
		step("net", "app", `value: "{{ .output-custom.key }}"`),
		step("web", "other", `shape: '{{ .optout.net.m.absent | "oval" | .step.name }}', value: "url/{{ .output.net.m.value }}", pin: `+spelt))
	w.withInput(planted, "add-custom", "--key", "key").exited(0)
	w.ok("explain", "web.m.value").says("value = (waiting for net)").omits("shape")
	w.ok("run")

	bucket := w.tree(w.buckets)
	w.env = append(w.env, "LOGGING=debug")
	w.ok("explain", "web.m.sh").says(
		"test/other in "+w.url, "version   v1.1.0", "shape = oval", "from      config.yaml:8", "@v1.1.0/modules/test/other/agent_input.yaml:1: square",
		".optout.net.m.absent: not found", `"oval": found`, ".step.name: not tried")
	// In web the secret arrives through an output that is not marked as sensitive.
	for _, address := range []string{"net", "web", "web.m.value", "web.m.pin"} {
		w.ok("explain", address).says("= (sensitive)").omits(planted, spelt)
		w.ok("explain", address, "--json").says(`"format": 1`, `"sensitive": true`).omits(planted, spelt)
	}
	w.exits(1, "explain", "web.m.shpae").says(`did you mean "shape"?`)
	w.exits(1, "explain", "wbe.m").says(`did you mean "web"?`)
	w.exits(1, "explain", "web.main").says("no module")
	expect.Equal(t, "the bucket", w.tree(w.buckets), bucket)
}

func TestGraphKeepsNeedsApartFromListOrder(t *testing.T) {
	w := newWorld(t)
	const reads = `value: "{{ .output.net.m.value }}"`
	w.configure(step("net", "app", ""), step("dns", "app", ""), step("db", "app", reads, "depends_on: [net]"),
		step("web", "app", reads), step("end", "app", "", "depends_on: [web]"))
	const table = `STEP  TYPE       NEEDS                      AFTER, BY LIST ORDER
net   terraform  -
dns   terraform  -                          net
db    terraform  net (tags and depends_on)
web   terraform  net (tags)                 dns, db
end   terraform  web (depends_on)
`
	expect.Equal(t, "text", w.ok("graph").stdout, table)
	w.ok("graph", "--format", "Mermaid").says("flowchart LR", `s4["end"]`, "s0 -->|tags| s3", "s1 -.->|list order| s3")
	w.ok("graph", "--format", "dot").says("digraph", `s3 -> s4 [label="depends_on"]`, `s0 -> s1 [label="list order", style=dashed]`)
	w.ok("graph", "--json").says(`"format": 1`, `"depends_on": true`, `"after": []`)
	w.exits(1, "graph", "--json", "--format", "dot").says("one of them")

	aws := filepath.Dir(testkit.Build(t, "./plugins/aws/cmd/terrace-plugin-aws"))
	expect.Equal(t, "a backend that cannot be opened", w.ok("graph", "--cloud", "aws", "--plugin-dir", aws).stdout, table)
	expect.Equal(t, "buckets", w.tree(w.buckets), nil)

	w.ok("run", "--steps", "net")
	expect.Equal(t, "the stored config", w.otherMachine().ok("graph", "--prefix", "dev", "--cloud", "local").stdout, table)
}
