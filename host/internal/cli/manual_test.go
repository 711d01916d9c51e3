package cli

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"

	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// page is what a Markdown file offers and refers to.
type page struct {
	anchors, links []string
	// code is its spans of code, and the lines of its shell blocks.
	code []string
}

var notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)

func readPage(source []byte) (p page) {
	root := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	_ = ast.Walk(root, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch node := node.(type) {
		case *ast.Heading:
			base := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(textOf(node, source)), ""), " ", "-")
			anchor := base
			for n := 1; slices.Contains(p.anchors, anchor); n++ {
				anchor = fmt.Sprint(base, "-", n)
			}
			p.anchors = append(p.anchors, anchor)
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.CodeSpan:
			p.code = append(p.code, textOf(node, source))
		case *ast.FencedCodeBlock:
			for line := range strings.Lines(strings.ReplaceAll(string(node.Lines().Value(source)), "\\\n", "")) {
				if typed, prompted := strings.CutPrefix(line, "$ "); prompted || string(node.Language(source)) == "sh" {
					p.code = append(p.code, typed)
				}
			}
		}
		return ast.WalkContinue, nil
	})
	return p
}

func textOf(node ast.Node, source []byte) (all string) {
	if leaf, ok := node.(*ast.Text); ok {
		return string(leaf.Value(source))
	}
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		all += textOf(child, source)
	}
	return all
}

// commandPattern finds terrace where a shell would run it, with what follows up to the next command or comment.
var commandPattern = regexp.MustCompile(`(?:^|[|&;(]\s*)(?:\w+=\S*\s+)*terrace\s+([^|&;<>#)]*)`)

// checkInvocations looks at names only, since a manual writes STEP and FILE for values.
// It does not know the flags that a backend's plugin adds.
func checkInvocations(code string) error {
	for _, match := range commandPattern.FindAllStringSubmatch(strings.Trim(code, " \n"), -1) {
		c := &command{subcommands: append(commands(), jobCommand(), credentialsCommand()), flags: []flag{{name: "version"}}}
		words := strings.Fields(strings.NewReplacer("[", "", "]", "").Replace(match[1]))
		for ; len(words) > 0 && c.run == nil && !isFlag(words[0]) && words[0] != "COMMAND"; words = words[1:] {
			c = find(c.subcommands, words[0])
			if c == nil {
				return fmt.Errorf("there is no command %q", words[0])
			}
		}
		for _, word := range words {
			if word == "--" {
				break
			}
			name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
			if isFlag(word) && name != "help" && findFlag(c.allFlags(), name) == nil {
				return fmt.Errorf("there is no flag %s", word)
			}
		}
	}
	return nil
}

func TestTheManualsLinksAndCommandsExist(t *testing.T) {
	root, pages := testkit.Root(t), map[string]page{}
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != root && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir
		case filepath.Ext(path) != ".md":
			return nil
		}
		source, err := os.ReadFile(path)
		pages[path] = readPage(source)
		return err
	})
	if readme := pages[filepath.Join(root, "README.md")]; err != nil || len(readme.links) == 0 || len(readme.code) == 0 {
		t.Fatalf("the README was not read: %v", err)
	}
	for path, p := range pages {
		for _, link := range slices.DeleteFunc(p.links, func(link string) bool { return strings.Contains(link, "://") }) {
			file, anchor, _ := strings.Cut(link, "#")
			target := filepath.Join(filepath.Dir(path), cmp.Or(file, filepath.Base(path)))
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.Contains(pages[target].anchors, anchor) {
				t.Errorf("%s: the link to %s leads nowhere", path, link)
			}
		}
		for _, code := range p.code {
			if err := checkInvocations(code); err != nil {
				t.Errorf("%s: %q: %v", path, code, err)
			}
		}
	}
}

func TestAWrongCommandInTheManualWouldBeFound(t *testing.T) {
	for _, source := range []string{
		"Run `terrace stats`.", "```sh\ncd dev && terrace run \\\n  --stesp net\n```", "```console\n$ terrace plugin lst\n```",
		"| a |\n|---|\n| `echo x \\| terrace add-custom --name x` |",
	} {
		if code := readPage([]byte(source)).code; len(code) != 1 || checkInvocations(code[0]) == nil {
			t.Errorf("%q passes, as %q", source, code)
		}
	}
}
