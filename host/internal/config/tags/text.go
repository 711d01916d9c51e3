package tags

import (
	"fmt"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// Values resolves the tags in order.
func (t Template) Values(resolve Resolver) []*value.Value {
	values := make([]*value.Value, len(t.Tags))
	for i, tag := range t.Tags {
		values[i] = resolve(tag)
	}
	return values
}

// Text fills in the tags of plain text. The result is an Expression if only
// OpenTofu knows some part of it.
func (t Template) Text(values []*value.Value) *value.Value {
	holds := func(kind value.Kind) bool {
		return slices.ContainsFunc(values, func(v *value.Value) bool { return v.Holds(kind) })
	}
	switch {
	case holds(value.Unknown):
		return &value.Value{Kind: value.Unknown}
	case holds(value.Expression) && t.Lone():
		return values[0]
	case holds(value.Expression):
		return &value.Value{Kind: value.Expression, Text: t.quoted(values)}
	}
	text := t.join(t.blockEscaper(values))
	// A block that holds only empty tags is an empty block. Charts test such values with if.
	if t.source.Block && len(values) > 0 && strings.TrimSpace(text) == "" && !slices.ContainsFunc(values, func(v *value.Value) bool { return !IsEmpty(v) }) {
		text = ""
	}
	return value.Of(text)
}

func (t Template) join(fill func(tag int) string) string {
	var out strings.Builder
	for i, text := range t.texts {
		if i > 0 {
			out.WriteString(fill(i - 1))
		}
		out.WriteString(text)
	}
	return out.String()
}

// quoted writes the template as an HCL string.
func (t Template) quoted(values []*value.Value) string {
	var out splicer
	for i, text := range t.texts {
		out.write(value.EscapeHCL(text), inQuotes)
		if i < len(values) {
			out.write(inString(values[i]), inQuotes)
		}
	}
	return `"` + string(out) + `"`
}

// inString writes a value for the inside of a quoted HCL string.
func inString(v *value.Value) string {
	switch {
	case !v.Holds(value.Expression):
		return value.EscapeHCL(v.AsText())
	case v.Kind == value.List:
		return fmt.Sprintf(`${join(",", [for item in %s : jsonencode(item)])}`, v.HCL())
	case v.Kind == value.Map:
		return "${jsonencode(" + v.HCL() + ")}"
	default:
		return "${" + v.Operand() + "}"
	}
}
