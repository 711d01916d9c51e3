package value

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

var (
	// plainText starts with no digit, dot or sign, which rules out every
	// number and date of YAML 1.1.
	plainText = regexp.MustCompile(`^[A-Za-z_/]([\w./@=+ -]*[\w./@=+-])?(:[\w./@=+-]+)*$`)
	// typedWords are bools or null to Helm and Kubernetes, which read YAML 1.1.
	typedWords = []string{"y", "n", "yes", "no", "on", "off", "true", "false", "null"}
)

// YAML writes v with sorted keys, so that YAML 1.1 and 1.2 read it alike.
func (v *Value) YAML() ([]byte, error) {
	return DumpDocuments([]*yaml.Node{{Kind: yaml.DocumentNode, Content: []*yaml.Node{v.Node()}}})
}

// Node converts v for the YAML library. A number that would lose digits becomes text.
func (v *Value) Node() *yaml.Node {
	switch v.Kind {
	case List:
		node := &yaml.Node{Kind: yaml.SequenceNode}
		for _, item := range v.Items {
			node.Content = append(node.Content, item.Node())
		}
		return node
	case Map:
		node := &yaml.Node{Kind: yaml.MappingNode}
		for _, entry := range v.sorted() {
			node.Content = append(node.Content, Of(entry.Key).Node(), entry.Value.Node())
		}
		return node
	case Null, Unknown:
		return &yaml.Node{Kind: yaml.ScalarNode, Value: "null"}
	}
	node := &yaml.Node{Kind: yaml.ScalarNode, Value: v.AsText()}
	switch {
	case v.Kind == Bool || v.Kind == Number && !v.LosesDigits():
	case plainText.MatchString(v.Text) && !slices.Contains(typedWords, strings.ToLower(v.Text)):
	case strings.Contains(v.Text, "\n") && !strings.ContainsAny(v.Text, "\u0085\u2028\u2029"):
		node.Style = yaml.LiteralStyle
	default:
		node.Style = yaml.DoubleQuotedStyle
	}
	return node
}

// DumpDocuments writes a YAML stream, and makes sure that it reads back the
// same. It may change the nodes' styles.
func DumpDocuments(documents []*yaml.Node) ([]byte, error) {
	for _, prepare := range []func(*yaml.Node){keepSpelling, quoteEverything} {
		for _, document := range documents {
			prepare(document)
		}
		text, err := yaml.Dump(documents, yaml.WithAllDocuments(), yaml.WithLineWidth(-1), yaml.WithCompactSeqIndent(false))
		if err == nil && ReadsAs(string(text), documents) {
			return text, nil
		}
	}
	return nil, errors.New("the result cannot be written as YAML")
}

// keepSpelling drops the types that the library inferred, by which it would
// quote a plain yes and so change its meaning.
func keepSpelling(node *yaml.Node) {
	if node.Style&yaml.TaggedStyle == 0 {
		node.Tag = ""
	}
	for _, child := range node.Content {
		keepSpelling(child)
	}
}

// quoteEverything is for text that block scalars cannot hold.
func quoteEverything(node *yaml.Node) {
	node.HeadComment, node.LineComment, node.FootComment = "", "", ""
	if node.Kind == yaml.ScalarNode && !plain(node) {
		node.Style = node.Style&yaml.TaggedStyle | yaml.DoubleQuotedStyle
	}
	for _, child := range node.Content {
		quoteEverything(child)
	}
}

func plain(node *yaml.Node) bool {
	return node.Style&^yaml.TaggedStyle == 0
}

// ReadsAs reports whether text is YAML that means the same as the documents.
func ReadsAs(text string, documents []*yaml.Node) bool {
	read, err := load(text) // With outputs filled in, it may pass the limits of a file.
	return err == nil && slices.EqualFunc(read, documents, sameNode)
}

func sameNode(a, b *yaml.Node) bool {
	if a.Kind != b.Kind || a.Anchor != b.Anchor || (a.Style|b.Style)&yaml.TaggedStyle != 0 && a.Tag != b.Tag {
		return false
	}
	if a.Kind == yaml.ScalarNode {
		return meaning(a) == meaning(b)
	}
	return a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameNode)
}

// meaning is equal for scalars that every version of YAML reads alike.
func meaning(node *yaml.Node) string {
	switch {
	case !plain(node) || plain(Of(node.Value).Node()):
		return "text " + node.Value
	case node.Value == "":
		return "plain null"
	default:
		return "plain " + node.Value
	}
}
