package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	gfm "github.com/yuin/goldmark/extension"
	rawhtml "github.com/yuin/goldmark/renderer/html"
	"golang.org/x/net/html"

	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// dom is a parsed page.
type dom struct{ *html.Node }

func parseHTML(t *testing.T, text string) dom {
	t.Helper()
	root, err := html.Parse(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return dom{root}
}

// parseMarkdown lets raw HTML through, so that none goes unnoticed.
func parseMarkdown(t *testing.T, text string) dom {
	t.Helper()
	var out strings.Builder
	if err := goldmark.New(goldmark.WithExtensions(gfm.GFM), goldmark.WithRendererOptions(rawhtml.WithUnsafe())).Convert([]byte(text), &out); err != nil {
		t.Fatal(err)
	}
	return parseHTML(t, out.String())
}

// all finds elements by "tag", "#id" or ".class".
func (d dom) all(selector string) (found []dom) {
	for n := range d.Descendants() {
		e := dom{n}
		if n.Type == html.ElementNode && (selector == n.Data || selector == "#"+e.attr("id") ||
			selector[0] == '.' && slices.Contains(strings.Fields(e.attr("class")), selector[1:])) {
			found = append(found, e)
		}
	}
	return found
}

func (d dom) attr(name string) string {
	for _, attribute := range d.Attr {
		if attribute.Key == name {
			return attribute.Val
		}
	}
	return ""
}

func (d dom) text() string {
	var text strings.Builder
	for n := range d.Descendants() {
		if n.Type == html.TextNode {
			text.WriteString(n.Data)
		}
	}
	return text.String()
}

func checkAwkwardTexts(t *testing.T, page dom, origin string) {
	t.Helper()
	for _, label := range awkwardLabels {
		if !strings.Contains(page.text(), awkward(label, origin)) {
			t.Errorf("the %s did not stay text", label)
		}
	}
	for _, tag := range []string{"script", "img"} {
		if len(page.all(tag)) > 0 {
			t.Errorf("the page has a <%s>", tag)
		}
	}
}

func TestMarkdownKeepsAwkwardTextAsText(t *testing.T) {
	const origin = "http://127.0.0.1:1"
	page := parseMarkdown(t, written(t, "awkward.md", awkwardSummary(origin)))
	checkAwkwardTexts(t, page, origin)
	for tag, want := range map[string]int{"table": 1, "tr": 4, "td": 15, "details": 2, "h1": 0, "a": 0, "em": 0, "del": 0} {
		if got := len(page.all(tag)); got != want {
			t.Errorf("%d <%s>, want %d", got, tag, want)
		}
	}
	if cell := page.all("td")[1].text(); cell != awkward("step", origin) {
		t.Errorf("the step's cell holds %q", cell)
	}
	if folded := page.all("details")[0].text(); !strings.Contains(folded, awkward("command", origin)) {
		t.Errorf("the fold ends early:\n%s", folded)
	}
}

func TestMarkdownFoldsSkippedReleases(t *testing.T) {
	var rows []string
	for _, row := range parseMarkdown(t, written(t, "releases.md", manyReleases())).all("tr")[1:] {
		rows = append(rows, strings.Join(strings.Fields(row.text()), " "))
	}
	want := []string{
		"v1.0.0 to v1.249.0 all skipped none in 250 releases", "v1.250.0 net applied 1 to change 8s",
		"v1.250.0 1 other skipped", "v1.251.0 to v1.499.0 all skipped none in 249 releases",
	}
	if !slices.Equal(rows, want) {
		t.Errorf("got %q", rows)
	}
}

func TestMarkdownKeepsDriftApartFromConfigChanges(t *testing.T) {
	page := parseMarkdown(t, written(t, "drift.md", drifted()))
	outside, undo, _ := strings.Cut(page.all("details")[0].text(), "To get back")
	if !strings.Contains(outside, "- module.main.terraform_data.gone") || !strings.Contains(undo, `"small" -> "large"`) || page.all("li")[0].text() != "apps" {
		t.Errorf("got:\n%s", page.text())
	}
}

func TestMarkdownFitsInAComment(t *testing.T) {
	b := newSummary("plan", event.Changes)
	b.release("v1.0.0")
	huge := b.step("huge", event.Changes).Plan
	for i := range 5000 {
		huge.Resources = append(huge.Resources, plan.Change{Address: fmt.Sprintf("terraform_data.many[%d]", i), Action: plan.Add})
	}
	b.step("small", event.Waiting)
	text := written(t, "huge.md", &b.Summary)
	folds := parseMarkdown(t, text).all("details")
	if len(text) > 65536 || !strings.HasSuffix(text, cutNotice) || len(folds) != 2 {
		t.Fatalf("%d bytes and %d folds", len(text), len(folds))
	}
	if !strings.Contains(folds[0].text(), "cut here") || !strings.Contains(folds[1].text(), "terrace approve small") {
		t.Errorf("the huge plan does not say that it is cut, or the small one is not whole")
	}
	for range 2000 {
		b.step("more", event.Changes)
	}
	if text := written(t, "endless.md", &b.Summary); len(text) > 65536 || !strings.HasSuffix(text, cutNotice) {
		t.Errorf("%d bytes for 2000 steps", len(text))
	}
	if strings.Contains(written(t, "one.md", oneStep()), cutNotice) {
		t.Error("a small report says that it is cut")
	}
}
