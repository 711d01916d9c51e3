package tags

import (
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// YAMLFile fills in the tags of a YAML stream. The file keeps its layout
// unless a value needs other quoting.
func (t Template) YAMLFile(values []*value.Value) (string, diag.List) {
	bones := t.skeleton()
	documents, mistakes := value.Documents(t.source.Pos.File, bones.text)
	if len(mistakes) > 0 {
		return "", mistakes
	}
	for i, v := range values {
		if v.Holds(value.Expression) {
			mistakes = append(mistakes, t.Tags[i].Mistake("only OpenTofu knows this value, so it cannot go into a YAML file",
				"move the module that gives it to an earlier step, or pass it in with templatefile()"))
		}
	}
	if len(mistakes) > 0 || slices.ContainsFunc(values, func(v *value.Value) bool { return v.Holds(value.Unknown) }) {
		return bones.text, mistakes
	}
	filler := yamlFiller{tags: t.Tags, values: values, bones: bones}
	for _, document := range documents {
		filler.fill(document)
	}
	if len(filler.mistakes) > 0 {
		return "", filler.mistakes
	}
	if pasted := t.join(func(i int) string { return oneLine(values[i].AsText()) }); value.ReadsAs(pasted, documents) {
		return pasted, nil
	}
	text, err := value.DumpDocuments(documents)
	if err != nil {
		return "", diag.List{{Pos: t.source.Pos, Message: "with its tags filled in, " + err.Error(), Fix: "use tags only in keys and values"}}
	}
	return string(text), nil
}

type yamlFiller struct {
	tags     []*Tag
	values   []*value.Value
	bones    skeleton
	mistakes diag.List
}

// within returns the part of the template that a piece of the skeleton stands for.
func (f *yamlFiller) within(piece string, block bool) (Template, []*value.Value) {
	texts, numbers := f.bones.split(piece)
	part := Template{source: &value.Value{Block: block}, texts: texts}
	var values []*value.Value
	for _, number := range numbers {
		part.Tags, values = append(part.Tags, f.tags[number]), append(values, f.values[number])
	}
	return part, values
}

// fillNotes deals with what is attached to a node.
func (f *yamlFiller) fillNotes(node *yaml.Node) {
	for _, comment := range []*string{&node.HeadComment, &node.LineComment, &node.FootComment} {
		part, values := f.within(*comment, false)
		*comment = part.join(func(i int) string { return oneLine(values[i].AsText()) })
	}
	if part, _ := f.within(node.Anchor+" "+node.Tag, false); len(part.Tags) > 0 {
		f.mistakes = append(f.mistakes, part.Tags[0].Mistake("a tag cannot be part of a YAML anchor or type", "quote the value"))
	}
}

func (f *yamlFiller) fill(node *yaml.Node) {
	f.fillNotes(node)
	switch node.Kind {
	case yaml.ScalarNode:
		f.fillScalar(node, false)
	case yaml.SequenceNode:
		f.fillList(node)
	case yaml.MappingNode:
		f.fillMap(node)
	default:
		for _, child := range node.Content {
			f.fill(child)
		}
	}
}

func (f *yamlFiller) fillMap(node *yaml.Node) {
	filled := map[string]*Tag{}
	for pair := range slices.Chunk(node.Content, 2) {
		if pair[0].Kind == yaml.ScalarNode {
			f.fillNotes(pair[0])
		} else {
			f.fill(pair[0])
		}
		tag := f.fillScalar(pair[0], true)
		earlier, repeated := filled[pair[0].Value]
		if tag == nil {
			tag = earlier
		}
		filled[pair[0].Value] = tag
		if repeated && tag != nil {
			f.mistakes = append(f.mistakes, tag.Mistake("this makes two keys of the map equal", "give each key its own name"))
		}
		f.fill(pair[1])
	}
}

// fillList spreads a list that stands alone between [ and ], and drops an empty value there.
func (f *yamlFiller) fillList(node *yaml.Node) {
	var items []*yaml.Node
	for _, item := range node.Content {
		part, values := f.within(item.Value, false)
		if node.Style&yaml.FlowStyle != 0 && item.Style == 0 && part.Lone() && (values[0].Kind == value.List || IsEmpty(values[0])) {
			items = append(items, values[0].Node().Content...)
			continue
		}
		f.fill(item)
		items = append(items, item)
	}
	node.Content = items
}

// fillScalar returns the first tag that it filled in, if there was one.
func (f *yamlFiller) fillScalar(node *yaml.Node, isKey bool) *Tag {
	part, values := f.within(node.Value, node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0)
	if len(values) == 0 {
		return nil
	}
	result := part.Text(values)
	switch {
	case node.Style != 0 || isKey:
	case part.Lone() && values[0].Kind != value.String:
		result = values[0]
	case result.Text == "":
		result = &value.Value{}
	default:
		result = value.Infer(result.Text)
	}
	filled := result.Node()
	if node.Style&^yaml.TaggedStyle == 0 {
		node.Style |= filled.Style
	}
	node.Kind, node.Value, node.Content = filled.Kind, filled.Value, filled.Content
	return part.Tags[0]
}
