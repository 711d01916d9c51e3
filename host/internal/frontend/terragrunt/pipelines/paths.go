package pipelines

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// These stand for the parts of a path that only Terragrunt or OpenTofu can work out.
const (
	// anything may lead out of the folder before it.
	anything = "\x00"
	// anyName stays within it.
	anyName = "\x01"
	unknown = anything + anyName

	// mostTexts bounds what one template may come to.
	mostTexts = 1000
)

// place is a file, and the folder in which its relative paths start.
type place struct {
	*scanner
	file, dir string
	// unit is the folder of the unit that reads the file.
	unit  string
	loops []*hclsyntax.ForExpr
	// locals holds those that are worked out. One that refers to itself finds anything there.
	locals map[string][]string
}

// passOn are the functions whose result holds no other texts than their arguments do.
var passOn = []string{
	"coalesce", "coalescelist", "compact", "concat", "distinct", "element", "flatten", "keys", "lookup", "merge", "one", "pathexpand",
	"reverse", "setunion", "slice", "sort", "tolist", "tomap", "toset", "tostring", "try", "values",
}

// texts returns all that an expression may be or, as a list or a map, may hold.
func (p place) texts(exprs ...hclsyntax.Expression) (texts []string) {
	for _, expr := range exprs {
		texts = append(texts, p.textsOf(expr)...)
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

func (p place) textsOf(expr hclsyntax.Expression) []string {
	switch expr := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		if expr.Val.IsNull() {
			return nil
		}
		if expr.Val.Type() == cty.String {
			return []string{expr.Val.AsString()}
		}
		return []string{anyName}
	case *hclsyntax.TemplateWrapExpr:
		return p.texts(expr.Wrapped)
	case *hclsyntax.ParenthesesExpr:
		return p.texts(expr.Expression)
	case *hclsyntax.TemplateExpr:
		joined := []string{""}
		for _, part := range expr.Parts {
			joined = combine(joined, p.texts(part), func(start, end string) string { return start + end })
		}
		return joined
	case *hclsyntax.ConditionalExpr:
		return p.texts(expr.TrueResult, expr.FalseResult)
	case *hclsyntax.TupleConsExpr:
		return p.texts(expr.Exprs...)
	case *hclsyntax.ObjectConsExpr:
		var parts []hclsyntax.Expression
		for _, item := range expr.Items {
			parts = append(parts, item.KeyExpr, item.ValueExpr)
		}
		return p.texts(parts...)
	case *hclsyntax.ObjectConsKeyExpr:
		if keyword := hcl.ExprAsKeyword(expr); keyword != "" {
			return []string{keyword}
		}
		return p.texts(expr.Wrapped)
	case *hclsyntax.IndexExpr:
		return p.texts(expr.Collection)
	case *hclsyntax.RelativeTraversalExpr:
		return p.texts(expr.Source)
	case *hclsyntax.ForExpr:
		p.loops = append(slices.Clone(p.loops), expr)
		if expr.KeyExpr != nil {
			return p.texts(expr.KeyExpr, expr.ValExpr)
		}
		return p.texts(expr.ValExpr)
	case *hclsyntax.ScopeTraversalExpr:
		return p.reference(expr.Traversal)
	case *hclsyntax.FunctionCallExpr:
		return p.call(expr)
	}
	return []string{anything}
}

// combine joins each of the first with each of the second.
func combine(first, second []string, join func(a, b string) string) (texts []string) {
	if len(first)*len(second) > mostTexts {
		return []string{anything}
	}
	for _, a := range first {
		for _, b := range second {
			texts = append(texts, join(a, b))
		}
	}
	// Locals that each repeat the one before would grow without end.
	if slices.ContainsFunc(texts, func(text string) bool { return len(text) > 1<<16 }) {
		return []string{anything}
	}
	return texts
}

func (p place) reference(traversal hcl.Traversal) []string {
	root := traversal.RootName()
	for i, loop := range slices.Backward(p.loops) {
		if root == loop.ValVar || root == loop.KeyVar {
			p.loops = p.loops[:i]
			if root == loop.KeyVar {
				// That of a list is a number.
				return append(p.texts(loop.CollExpr), anyName)
			}
			return p.texts(loop.CollExpr)
		}
	}
	if root == "path" {
		return []string{p.dir}
	}
	step, isAttribute := traversal[min(1, len(traversal)-1)].(hcl.TraverseAttr)
	local := p.parse(p.file).locals[step.Name]
	if root != "local" || !isAttribute || local == nil {
		return []string{anything}
	}
	if _, known := p.locals[step.Name]; !known {
		p.locals[step.Name], p.loops = []string{anything}, nil
		p.locals[step.Name] = p.texts(local)
	}
	return p.locals[step.Name]
}

func (p place) call(expr *hclsyntax.FunctionCallExpr) []string {
	if folder := p.folderOf(expr.Name); folder != "" {
		return []string{folder}
	}
	if slices.Contains(passOn, expr.Name) {
		return p.texts(expr.Args...)
	}
	if len(expr.Args) == 0 {
		if expr.Name == "find_in_parent_folders" {
			return p.findAbove([]string{unitFile}, nil)
		}
		return []string{anything}
	}
	first, rest := p.texts(expr.Args[0]), expr.Args[1:]
	switch expr.Name {
	case "mark_as_read":
		// Terragrunt tells which file it is, if it is a local.
		if slices.ContainsFunc(p.parse(p.file).calls, func(c call) bool { return c.FunctionCallExpr == expr && c.outermost == "locals" }) {
			return nil
		}
		return first
	case "abspath":
		return each(first, p.absolute)
	case "dirname":
		return each(first, ifKnown(filepath.Dir, anything))
	case "basename":
		return each(first, ifKnown(filepath.Base, anyName))
	case "fileset":
		return each(p.texts(rest...), afterWildcards)
	case "find_in_parent_folders":
		return p.findAbove(first, p.texts(rest...))
	case "format", "formatlist":
		for _, argument := range rest {
			first = combine(first, p.texts(argument), func(format, text string) string { return strings.Replace(format, "%s", text, 1) })
		}
		if !slices.ContainsFunc(first, func(text string) bool { return strings.Contains(text, "%") }) {
			return first
		}
	}
	return []string{anything}
}

// folderOf is empty for a function that does not return a folder which is known here.
func (p place) folderOf(function string) string {
	isIncluded := filepath.Dir(p.file) != p.dir
	switch {
	case function == "get_terragrunt_dir":
		return p.dir
	case function == "get_original_terragrunt_dir":
		return p.unit
	case function == "get_repo_root":
		return p.top
	case function == "get_path_to_repo_root":
		return relative(p.dir, p.top)
	case function == "get_path_from_repo_root":
		return relative(p.top, p.dir)
	case function == "get_parent_terragrunt_dir" && isIncluded:
		return filepath.Dir(p.file)
	case function == "path_relative_to_include" && isIncluded:
		return relative(filepath.Dir(p.file), p.dir)
	case function == "path_relative_from_include" && isIncluded:
		return relative(p.dir, filepath.Dir(p.file))
	}
	return ""
}

func (p place) findAbove(names, fallbacks []string) (found []string) {
	for _, name := range names {
		if strings.ContainsAny(name, unknown) {
			found = append(found, anything+"/"+name)
			continue
		}
		for dir := filepath.Dir(p.dir); within(dir, p.top); dir = filepath.Dir(dir) {
			if _, err := os.Stat(filepath.Join(dir, name)); err == nil {
				found = append(found, filepath.Join(dir, name))
				break
			}
		}
	}
	return append(found, fallbacks...)
}

func (p place) absolute(name string) string {
	if strings.HasPrefix(name, anything) {
		return name
	}
	// Cleaning would take an unknown part away with the ".." after it.
	known, rest := name, ""
	if at := strings.IndexAny(name, unknown); at >= 0 {
		at = strings.LastIndex(name[:at], "/") + 1
		known, rest = name[:at], "/"+name[at:]
	}
	if !filepath.IsAbs(known) {
		known = filepath.Join(p.dir, known)
	}
	return filepath.Clean(known) + rest
}

// afterWildcards turns a glob into the names that it may match.
func afterWildcards(glob string) string {
	last := strings.LastIndexAny(glob, "*?]}")
	switch {
	case last < 0:
		return glob
	case strings.Contains(glob, "..") || strings.Contains(glob, anything):
		return anything + glob[last+1:]
	}
	return anyName + glob[last+1:]
}

func ifKnown(change func(string) string, otherwise string) func(string) string {
	return func(text string) string {
		if strings.ContainsAny(text, unknown) {
			return otherwise
		}
		return change(text)
	}
}

func each(texts []string, change func(string) string) (changed []string) {
	for _, text := range texts {
		changed = append(changed, change(text))
	}
	return changed
}
