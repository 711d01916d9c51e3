package pipelines

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// syntax is a file of Terragrunt or of a module, whether it is written in HCL or in JSON.
type syntax struct {
	attributes []attribute
	calls      []call
	locals     map[string]hclsyntax.Expression
	// names are those of its blocks and attributes.
	names map[string]bool
	// needsValues says that it cannot be evaluated without those of a stack.
	needsValues bool
}

// attribute is one at any depth. outermost names the block or attribute at the top.
type attribute struct {
	outermost, name string
	expr            hclsyntax.Expression
}

// call is one of a function, with the for expressions around it.
type call struct {
	*hclsyntax.FunctionCallExpr
	outermost string
	loops     []*hclsyntax.ForExpr
}

// parse is empty for a file that does not parse: Terragrunt or the unit's plan reports that.
func (s *scanner) parse(file string) *syntax {
	if s.parsed[file] != nil {
		return s.parsed[file]
	}
	parsed := &syntax{locals: map[string]hclsyntax.Expression{}, names: map[string]bool{}}
	s.parsed[file] = parsed
	text, _ := value.ReadFile(file)
	if err := hclfile.Check(strings.TrimPrefix(file, s.top+"/"), text); err != nil {
		s.refusal = cmp.Or(s.refusal, err)
		return parsed
	}
	if strings.HasSuffix(file, ".json") {
		var document any
		_ = json.Unmarshal(text, &document)
		parsed.addJSON("", "", document)
		parsed.findJSONLocals(document)
		return parsed
	}
	native, _ := hclsyntax.ParseConfig(text, file, hcl.InitialPos)
	parsed.addBody("", native.Body.(*hclsyntax.Body))
	return parsed
}

func (s *syntax) addBody(outermost string, body *hclsyntax.Body) {
	for _, name := range slices.Sorted(maps.Keys(body.Attributes)) {
		s.add(cmp.Or(outermost, name), name, body.Attributes[name].Expr)
		if outermost == "locals" {
			s.locals[name] = body.Attributes[name].Expr
		}
	}
	for _, block := range body.Blocks {
		s.names[block.Type] = true
		s.addBody(cmp.Or(outermost, block.Type), block.Body)
	}
}

// addJSON takes each string for a template, as HCL does.
func (s *syntax) addJSON(outermost, name string, node any) {
	s.names[name] = true
	switch node := node.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(node)) {
			s.addJSON(cmp.Or(outermost, key), key, node[key])
		}
	case []any:
		list := &hclsyntax.TupleConsExpr{}
		for _, item := range node {
			if text, isText := item.(string); isText {
				list.Exprs = append(list.Exprs, template(text))
			} else {
				s.addJSON(outermost, name, item)
			}
		}
		s.add(outermost, name, list)
	case string:
		s.add(outermost, name, template(node))
	}
}

// findJSONLocals takes those that are texts. Any other counts as unknown.
func (s *syntax) findJSONLocals(document any) {
	top, _ := document.(map[string]any)
	locals, _ := top["locals"].(map[string]any)
	for name, node := range locals {
		if text, isText := node.(string); isText {
			s.locals[name] = template(text)
		}
	}
}

func template(text string) hclsyntax.Expression {
	expr, _ := hclsyntax.ParseTemplate([]byte(text), "", hcl.InitialPos)
	return expr
}

func (s *syntax) add(outermost, name string, expr hclsyntax.Expression) {
	s.names[name] = true
	s.attributes = append(s.attributes, attribute{outermost, name, expr})
	_ = hclsyntax.Walk(expr, &callFinder{syntax: s, outermost: outermost})
}

type callFinder struct {
	syntax    *syntax
	outermost string
	loops     []*hclsyntax.ForExpr
	// optional counts the nodes around this one that can do without it.
	optional int
}

func (f *callFinder) Enter(node hclsyntax.Node) hcl.Diagnostics {
	if hasOptionalParts(node) {
		f.optional++
	}
	switch node := node.(type) {
	case *hclsyntax.ForExpr:
		f.loops = append(f.loops, node)
	case *hclsyntax.ScopeTraversalExpr:
		if node.Traversal.RootName() == "values" && f.optional == 0 {
			f.syntax.needsValues = true
		}
	case *hclsyntax.FunctionCallExpr:
		node.Name = strings.TrimPrefix(node.Name, "core::")
		f.syntax.calls = append(f.syntax.calls, call{node, f.outermost, slices.Clone(f.loops)})
	}
	return nil
}

func (f *callFinder) Exit(node hclsyntax.Node) hcl.Diagnostics {
	if hasOptionalParts(node) {
		f.optional--
	}
	if _, isLoop := node.(*hclsyntax.ForExpr); isLoop {
		f.loops = f.loops[:len(f.loops)-1]
	}
	return nil
}

// hasOptionalParts says whether a node may have a value although a part of it has none.
func hasOptionalParts(node hclsyntax.Node) bool {
	switch node := node.(type) {
	case *hclsyntax.ForExpr, *hclsyntax.ConditionalExpr:
		return true
	case *hclsyntax.BinaryOpExpr:
		return node.Op == hclsyntax.OpLogicalAnd || node.Op == hclsyntax.OpLogicalOr
	case *hclsyntax.FunctionCallExpr:
		name := strings.TrimPrefix(node.Name, "core::")
		return name == "try" || name == "can"
	}
	return false
}
