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
	// A file of Terragrunt has the unit that evaluates it, and one of a module has that module's folder.
	unit   *unitScan
	module string
	// scope holds the files whose locals it shares.
	scope []string
	loops []*hclsyntax.ForExpr
	// locals holds those that are worked out. One that refers to itself finds anything there.
	locals map[string][]string
}

var (
	// readingFunctions take a path first. Terragrunt itself tells of the toldFunctions, where `find` calls them.
	readingFunctions = []string{
		"file", "filebase64", "fileexists", "templatefile", "filemd5", "filesha1", "filesha256", "filesha512", "filebase64sha256", "filebase64sha512",
	}
	toldFunctions = []string{"read_terragrunt_config", "read_tfvars_file", "sops_decrypt_file", "mark_as_read"}
)

// pathsOf returns what a call reads.
func (p place) pathsOf(c call) []string {
	p.loops = c.loops
	switch {
	case len(c.Args) == 0:
		return nil
	case c.Name == "fileset":
		return combine(p.texts(c.Args[0]), p.call(c.FunctionCallExpr), func(dir, name string) string { return dir + "/" + name })
	case slices.Contains(readingFunctions, c.Name):
		return p.texts(c.Args[0])
	case p.isTold(c):
		return nil
	case slices.Contains(toldFunctions, c.Name):
		return p.texts(c.Args[0])
	case c.Name == "mark_glob_as_read":
		return p.call(c.FunctionCallExpr)
	}
	return nil
}

// isTold says whether `find` has made a call. It evaluates the unit's locals, and all of each file that these read.
func (p place) isTold(c call) bool {
	if p.unit == nil {
		return false
	}
	isRead := slices.ContainsFunc(p.unit.read, func(read place) bool { return read.file == p.file })
	return isRead || c.outermost == "locals" && p.dir == p.unit.dir && (slices.Contains(p.unit.includes, p.file) || slices.Contains(unitFiles, filepath.Base(p.file)))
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
		return append(p.texts(expr.Source), p.localsElsewhere(expr.Traversal)...)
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
	name := stepName(traversal, 1)
	switch {
	case root == "path" && name == "module":
		return []string{p.module}
	case root == "path":
		return []string{p.dir}
	case root == "local":
		return append(slices.Clone(p.local(name)), p.localsElsewhere(traversal[min(2, len(traversal)):])...)
	case root == "values" && p.unit != nil:
		return p.values(name)
	case root == "include" && p.unit != nil && stepName(traversal, 2) == "locals":
		texts := localsOf(p.unit.included, stepName(traversal, 3))
		if len(texts) > 0 {
			return texts
		}
	}
	return []string{anything}
}

// stepName returns the name of an attribute in a traversal, or "".
func stepName(traversal hcl.Traversal, i int) string {
	if i >= len(traversal) {
		return ""
	}
	step, _ := traversal[i].(hcl.TraverseAttr)
	return step.Name
}

func (p place) local(name string) []string {
	if _, known := p.locals[name]; known {
		return p.locals[name]
	}
	p.locals[name] = []string{anything}
	p.loops = nil
	// An override file defines a local a second time.
	var definitions []hclsyntax.Expression
	for _, file := range p.scope {
		definition := p.parse(file).locals[name]
		if definition != nil {
			definitions = append(definitions, definition)
		}
	}
	if len(definitions) > 0 {
		p.locals[name] = p.texts(definitions...)
	}
	return p.locals[name]
}

// localsElsewhere takes what follows a file that was read, as in local.common.locals.chart.
func (p place) localsElsewhere(steps hcl.Traversal) []string {
	if p.unit == nil || stepName(steps, 0) != "locals" {
		return nil
	}
	return localsOf(p.unit.read, stepName(steps, 1))
}

// localsOf returns what one local of the files may be or, without a name, what any may.
func localsOf(files []place, name string) (texts []string) {
	for _, p := range files {
		for defined := range p.parse(p.file).locals {
			if name == "" || name == defined {
				texts = append(texts, p.local(defined)...)
			}
		}
	}
	return texts
}

// values returns one of those that a stack gave the unit or, without a name, all.
func (p place) values(name string) (texts []string) {
	for _, dir := range []string{p.unit.dir, filepath.Dir(p.file)} {
		given := place{scanner: p.scanner, file: filepath.Join(dir, valuesFile), dir: dir, locals: map[string][]string{}}
		for _, a := range p.parse(given.file).attributes {
			if name == "" || name == a.name {
				texts = append(texts, given.texts(a.expr)...)
			}
		}
	}
	return texts
}

func (p place) call(expr *hclsyntax.FunctionCallExpr) []string {
	folder := p.folderOf(expr.Name)
	if folder != "" {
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
		// Terragrunt tells which file it is, so what is not known here is no reason for doubt.
		if slices.ContainsFunc(p.parse(p.file).calls, func(c call) bool { return c.FunctionCallExpr == expr && p.isTold(c) }) {
			return slices.DeleteFunc(first, func(text string) bool { return !isKnown(text) })
		}
		return first
	case "mark_glob_as_read":
		return each(first, globInFolder)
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
	case p.unit == nil:
		return ""
	case function == "get_terragrunt_dir":
		return p.dir
	case function == "get_original_terragrunt_dir":
		return p.unit.dir
	case function == "get_repo_root":
		return p.repoRoot()
	case function == "get_path_to_repo_root":
		return relative(p.dir, p.repoRoot())
	case function == "get_path_from_repo_root":
		return relative(p.repoRoot(), p.dir)
	case function == "get_parent_terragrunt_dir" && isIncluded:
		return filepath.Dir(p.file)
	case function == "path_relative_to_include" && isIncluded:
		return relative(filepath.Dir(p.file), p.dir)
	case function == "path_relative_from_include" && isIncluded:
		return relative(p.dir, filepath.Dir(p.file))
	}
	return ""
}

// repoRoot is that of a submodule, for a unit in one.
func (p place) repoRoot() string {
	for dir := p.dir; dir != p.top && within(dir, p.top); dir = filepath.Dir(dir) {
		if isFile(filepath.Join(dir, ".git")) {
			return dir
		}
	}
	return p.top
}

func (p place) findAbove(names, fallbacks []string) (found []string) {
	for _, name := range names {
		if !isKnown(name) {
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

func (p place) absolute(name string) string { return absolute(p.dir, name) }

func absolute(dir, name string) string {
	if strings.HasPrefix(name, anything) {
		return name
	}
	// Cleaning would take an unknown part away with the ".." after it.
	known, rest := name, ""
	if !isKnown(name) {
		at := strings.LastIndex(name[:strings.IndexAny(name, unknown)], "/") + 1
		known, rest = name[:at], "/"+name[at:]
	}
	if !filepath.IsAbs(known) {
		known = filepath.Join(dir, known)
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

// globInFolder is afterWildcards for a glob that starts with a folder.
func globInFolder(glob string) string {
	first := strings.IndexAny(glob, "*?[{")
	if first < 0 {
		return glob
	}
	return glob[:first] + afterWildcards(glob[first:])
}

func isKnown(text string) bool { return !strings.ContainsAny(text, unknown) }

func ifKnown(change func(string) string, otherwise string) func(string) string {
	return func(text string) string {
		if !isKnown(text) {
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
