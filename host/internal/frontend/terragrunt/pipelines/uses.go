package pipelines

import (
	"cmp"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// anything stands for a part of a path that only Terragrunt or OpenTofu can work out.
const anything = "\x00"

// uses is what `terragrunt find` leaves out: files that functions read, and
// the folders of local modules with those that they call.
type uses struct {
	// files may hold anything, and are absolute.
	files   []string
	modules []string
	// outputs says that there is a dependency block. `find` omits one whose path it cannot work out.
	outputs bool
}

// reads says whether an absolute path is, or may be, one of the files.
func (u uses) reads(file string) bool {
	return slices.ContainsFunc(u.files, func(pattern string) bool {
		parts := strings.Split(pattern, anything)
		if len(parts) == 1 {
			return within(file, pattern)
		}
		// The unknown part may lead anywhere, so only the name at the end counts if there is one.
		if end := parts[len(parts)-1]; strings.Contains(end, "/") {
			return path.Base(file) == path.Base(end)
		}
		return strings.HasPrefix(file, parts[0]) && strings.HasSuffix(file, parts[len(parts)-1])
	})
}

func within(file, dir string) bool { return file == dir || strings.HasPrefix(file, dir+"/") }

// scanner reads each file of a checkout once.
type scanner struct {
	top, root string
	bodies    map[string]*hclsyntax.Body
	// refusal is that of the first file past HCL's limits.
	refusal error
}

func newScanner(top, root string) *scanner {
	return &scanner{top: top, root: root, bodies: map[string]*hclsyntax.Body{}}
}

// body is empty for a file that does not parse: the unit's plan reports that.
func (s *scanner) body(file string) *hclsyntax.Body {
	if s.bodies[file] != nil {
		return s.bodies[file]
	}
	s.bodies[file] = &hclsyntax.Body{}
	text, _ := value.ReadFile(file)
	if err := hclfile.Check(strings.TrimPrefix(file, s.top+"/"), text); err != nil {
		s.refusal = cmp.Or(s.refusal, err)
		return s.bodies[file]
	}
	parsed, _ := hclsyntax.ParseConfig(text, file, hcl.InitialPos)
	s.bodies[file] = parsed.Body.(*hclsyntax.Body)
	return s.bodies[file]
}

func (s *scanner) scan(u *unit) (found uses) {
	dir := filepath.Join(s.root, u.Path)
	includes := slices.Collect(maps.Values(u.Includes))
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(includes, u.Reading, []string{path.Join(u.Path, unitFile)})))) {
		file := filepath.Join(s.root, name)
		found.addLink(file)
		if filepath.Ext(file) != ".hcl" {
			if hclfile.IsLoaded(filepath.Base(file)) {
				s.scanModule(filepath.Dir(file), &found)
			}
			continue
		}
		at := place{scanner: s, file: file, dir: dir}
		if !slices.Contains(includes, name) {
			at.dir = filepath.Dir(file)
		}
		at.collect(&found)
	}
	s.scanModule(dir, &found)
	// The unit's own folder has a reason of its own.
	found.modules = slices.DeleteFunc(found.modules, func(module string) bool { return module == dir })
	return found
}

func (u *uses) addLink(file string) {
	if target, err := filepath.EvalSymlinks(file); err == nil && target != file {
		u.files = append(u.files, target)
	}
}

func (s *scanner) scanModule(dir string, found *uses) {
	if slices.Contains(found.modules, dir) || !within(dir, s.top) {
		return
	}
	found.modules = append(found.modules, dir)
	found.addLink(dir)
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		if entry.Type()&os.ModeSymlink != 0 {
			found.addLink(file)
		}
		if hclfile.IsLoaded(entry.Name()) {
			place{scanner: s, file: file, dir: dir}.collect(found)
		}
	}
}

// place is a file, and the folder in which its relative paths start.
type place struct {
	*scanner
	file, dir string
	depth     int
}

var readingFunctions = []string{
	"file", "filebase64", "fileexists", "fileset", "templatefile", "filemd5", "filesha1", "filesha256", "filesha512", "filebase64sha256", "filebase64sha512",
	"read_terragrunt_config", "read_tfvars_file", "sops_decrypt_file", "mark_as_read",
}

func (p place) collect(found *uses) {
	addFile := func(expr hclsyntax.Expression) {
		name := p.text(expr)
		if strings.Trim(name, anything+"/.") == "" {
			return
		}
		found.files = append(found.files, p.absolute(name))
		// Terragrunt takes a relative path in an included file from that file in some functions.
		if own := (place{dir: filepath.Dir(p.file)}); own.dir != p.dir {
			found.files = append(found.files, own.absolute(name))
		}
		found.addLink(p.absolute(name))
	}
	_ = hclsyntax.VisitAll(p.body(p.file), func(node hclsyntax.Node) hcl.Diagnostics {
		switch node := node.(type) {
		case *hclsyntax.FunctionCallExpr:
			if len(node.Args) > 0 && slices.Contains(readingFunctions, node.Name) {
				addFile(node.Args[0])
			}
		case *hclsyntax.Attribute:
			if list, ok := node.Expr.(*hclsyntax.TupleConsExpr); ok && strings.HasSuffix(node.Name, "_var_files") {
				for _, item := range list.Exprs {
					addFile(item)
				}
			}
		case *hclsyntax.Block:
			found.outputs = found.outputs || node.Type == "dependency"
			if source := node.Body.Attributes["source"]; source != nil && (node.Type == "module" || node.Type == "terraform") {
				if dir := p.absolute(p.text(source.Expr)); isDir(dir) {
					p.scanModule(dir, found)
				}
			}
		}
		return nil
	})
}

func (p place) absolute(name string) string {
	if strings.HasPrefix(name, anything) {
		return name
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(p.dir, name)
}

// text works out as much of a path as it can.
func (p place) text(expr hclsyntax.Expression) string {
	const deepest = 20 // Locals may refer to each other in a circle.
	p.depth++
	if p.depth > deepest {
		return anything
	}
	switch expr := expr.(type) {
	case *hclsyntax.LiteralValueExpr:
		if expr.Val.Type() == cty.String {
			return expr.Val.AsString()
		}
	case *hclsyntax.TemplateWrapExpr:
		return p.text(expr.Wrapped)
	case *hclsyntax.TemplateExpr:
		var joined strings.Builder
		for _, part := range expr.Parts {
			joined.WriteString(p.text(part))
		}
		return joined.String()
	case *hclsyntax.ScopeTraversalExpr:
		return p.reference(expr.Traversal)
	case *hclsyntax.FunctionCallExpr:
		return p.call(expr)
	}
	return anything
}

func (p place) reference(traversal hcl.Traversal) string {
	step, isAttribute := traversal[len(traversal)-1].(hcl.TraverseAttr)
	switch {
	case len(traversal) != 2 || !isAttribute:
	case traversal.RootName() == "path" && step.Name == "module":
		return p.dir
	case traversal.RootName() == "local":
		for _, block := range p.body(p.file).Blocks {
			if local := block.Body.Attributes[step.Name]; block.Type == "locals" && local != nil {
				return p.text(local.Expr)
			}
		}
	}
	return anything
}

func (p place) call(expr *hclsyntax.FunctionCallExpr) string {
	argument := anything
	if len(expr.Args) > 0 {
		argument = p.text(expr.Args[0])
	}
	switch expr.Name {
	case "get_terragrunt_dir":
		return p.dir
	case "get_repo_root":
		return p.top
	case "get_path_to_repo_root":
		return relative(p.dir, p.top)
	case "get_parent_terragrunt_dir":
		if filepath.Base(p.file) != unitFile || filepath.Dir(p.file) != p.dir {
			return filepath.Dir(p.file)
		}
	case "abspath":
		return p.absolute(argument)
	case "dirname":
		if !strings.Contains(argument, anything) {
			return filepath.Dir(argument)
		}
	case "format":
		// Each verb takes the next argument.
		for _, next := range expr.Args[min(1, len(expr.Args)):] {
			argument = strings.Replace(argument, "%s", p.text(next), 1)
		}
		if !strings.Contains(argument, "%") {
			return argument
		}
	case "find_in_parent_folders":
		for dir := filepath.Dir(p.dir); within(dir, p.top); dir = filepath.Dir(dir) {
			if _, err := os.Stat(filepath.Join(dir, argument)); err == nil {
				return filepath.Join(dir, argument)
			}
		}
	}
	return anything
}
