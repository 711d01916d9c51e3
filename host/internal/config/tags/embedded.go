package tags

import (
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// blockEscaper returns the text that each tag of plain text stands for.
//
// Charts take whole YAML and JSON files as block scalars, such as Argo CD's
// dex.config. If a block is such a file, a value that stands between its
// quotes is escaped so that it cannot end them.
func (t Template) blockEscaper(values []*value.Value) func(tag int) string {
	styles := map[int]yaml.Style{}
	needsEscape := func(v *value.Value) bool {
		return strings.ContainsAny(v.AsText(), `"'\`) || oneLine(v.AsText()) != v.AsText()
	}
	if t.source.Block && slices.ContainsFunc(values, needsEscape) {
		bones := t.skeleton()
		documents, _ := value.Documents("", bones.text) // Most blocks are no YAML.
		for _, document := range documents {
			if len(document.Content) == 1 && document.Content[0].Kind != yaml.ScalarNode {
				bones.noteStyles(document, styles)
			}
		}
	}
	return func(tag int) string {
		text := values[tag].AsText()
		switch {
		case styles[tag]&yaml.DoubleQuotedStyle != 0:
			quoted := value.Of(text).JSON()
			return string(quoted[1 : len(quoted)-1])
		case styles[tag]&yaml.SingleQuotedStyle != 0:
			return strings.ReplaceAll(text, "'", "''")
		default:
			return text
		}
	}
}

func (s skeleton) noteStyles(node *yaml.Node, styles map[int]yaml.Style) {
	_, numbers := s.split(node.Value)
	for _, number := range numbers {
		styles[number] = node.Style
	}
	for _, child := range node.Content {
		s.noteStyles(child, styles)
	}
}
