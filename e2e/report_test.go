package e2e

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
	rawhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestAResourcesKeyStaysTextInEveryReport(t *testing.T) {
	w := newWorld(t)
	w.release("v1.1.0", map[string]string{"modules/test/app/keys.tf": "resource \"terraform_data\" \"keyed\" {\n" +
		"  for_each = toset([\"<script>\", \"|\"])\n  input = \"</details>```\"\n}\n"})
	w.configure(step("net", "app", ""))
	w.exits(1, "run", "--report", "run.pdf").says(".json, .md or .html")
	expect.Equal(t, "OpenTofu's runs before the refusal", w.tofuRuns(), nil)

	printed := w.ok("plan", "--json", "--report", "plan.json", "--report", "plan.md", "--report", "plan.html").stdout
	read := func(name string) string { return w.read(filepath.Join(w.dir, name)) }
	var fromFile, fromOutput any
	w.check(json.Unmarshal([]byte(read("plan.json")), &fromFile))
	w.check(json.Unmarshal([]byte(printed), &fromOutput))
	expect.Equal(t, "the JSON report", fromFile, fromOutput)

	var converted strings.Builder
	w.check(goldmark.New(goldmark.WithExtensions(extension.GFM), goldmark.WithRendererOptions(rawhtml.WithUnsafe())).Convert([]byte(read("plan.md")), &converted))
	for name, page := range map[string]string{"Markdown": converted.String(), "HTML": read("plan.html")} {
		root, err := html.Parse(strings.NewReader(page))
		w.check(err)
		var text strings.Builder
		for node := range root.Descendants() {
			if node.Type == html.TextNode {
				text.WriteString(node.Data)
			} else if node.Data == "script" {
				t.Errorf("%s has a script", name)
			}
		}
		for _, want := range []string{`keyed["<script>"]`, `keyed["|"]`, "</details>```", decode[summary](result{t: t, stdout: printed}).Steps[0].Digest} {
			if !strings.Contains(text.String(), want) {
				t.Errorf("%s lacks the text %s", name, want)
			}
		}
	}
}
