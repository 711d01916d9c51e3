package pipelines

import (
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
)

// uses is what `terragrunt find` leaves out: files that are read outside locals or by OpenTofu's
// functions, and the folders of local modules with those that they call. All paths are absolute.
type uses struct {
	// files may have unknown parts. configs are those that Terragrunt evaluates.
	files, configs, modules []string
	// unknown says that it may read any file.
	unknown bool
	// hasModule says that there is something to run.
	hasModule bool
	// names are those of the blocks and attributes in its own file and in the included ones.
	names map[string]bool
}

func (u uses) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return u.names[name] })
}

// reads says whether an absolute path is, or may be, one of the files.
func (u uses) reads(file string) bool {
	return slices.ContainsFunc(u.files, func(pattern string) bool {
		first, last := strings.IndexAny(pattern, unknown), strings.LastIndexAny(pattern, unknown)
		if first < 0 {
			// A submodule is one changed path, which holds the file.
			return within(file, pattern) || within(pattern, file)
		}
		start, end := pattern[:first], pattern[last+1:]
		if strings.Contains(pattern, anything) || strings.Contains(pattern[first:], "..") {
			start = ""
		}
		if strings.Contains(end, "/") {
			end = "/" + path.Base(end)
		}
		return strings.HasPrefix(file, start) && strings.HasSuffix(file, end)
	})
}

func (u *uses) addFile(pattern string) {
	if strings.HasSuffix(pattern, anything) || strings.HasSuffix(pattern, anyName) && strings.Contains(pattern, anything) {
		u.unknown = true
		return
	}
	u.files = append(u.files, pattern)
	u.addLink(pattern)
}

func (u *uses) addLink(file string) {
	if target, err := filepath.EvalSymlinks(file); err == nil && target != file {
		u.files = append(u.files, target)
	}
}

func within(file, dir string) bool { return file == dir || strings.HasPrefix(file, dir+"/") }

// scanner reads each file of a checkout once.
type scanner struct {
	top, root string
	parsed    map[string]*syntax
	// refusal is that of the first file past HCL's limits.
	refusal error
}

func newScanner(top, root string) *scanner {
	return &scanner{top: top, root: root, parsed: map[string]*syntax{}}
}

func (s *scanner) at(file, dir, unit string) place {
	return place{scanner: s, file: file, dir: dir, unit: unit, locals: map[string][]string{}}
}

// scan takes a unit and its own file.
func (s *scanner) scan(u *unit, own string) uses {
	dir, found := filepath.Join(s.root, u.Path), uses{names: map[string]bool{}}
	for _, name := range append(slices.Sorted(maps.Values(u.Includes)), own) {
		file := filepath.Join(s.root, name)
		maps.Copy(found.names, s.parse(file).names)
		s.at(file, dir, dir).scanConfig(&found)
	}
	for _, name := range u.Reading {
		file := filepath.Join(s.root, name)
		if hclfile.IsLoaded(filepath.Base(file)) {
			s.scanModule(filepath.Dir(file), &found)
		} else {
			s.scanRead(file, dir, &found)
		}
	}
	s.scanModule(dir, &found)
	// The unit's own folder has a reason of its own.
	found.modules = slices.DeleteFunc(found.modules, func(module string) bool { return module == dir })
	entries, _ := os.ReadDir(dir)
	found.hasModule = found.has("source") || s.parse(filepath.Join(s.root, own)).names["generate"] ||
		slices.ContainsFunc(entries, func(entry os.DirEntry) bool { return hclfile.IsLoaded(entry.Name()) })
	return found
}

// scanRead follows a file that read_terragrunt_config() may have read.
func (s *scanner) scanRead(file, unit string, found *uses) {
	found.addLink(file)
	if isDir(file) {
		file = filepath.Join(file, unitFile)
	}
	if strings.HasSuffix(strings.TrimSuffix(file, ".json"), ".hcl") && within(file, s.top) {
		s.at(file, filepath.Dir(file), unit).scanConfig(found)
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
			s.at(file, dir, dir).scanCode(found)
		}
	}
}

// templatesOf returns the local folders from which a stack copies its units.
func (s *scanner) templatesOf(file string) (dirs []string) {
	p := s.at(file, filepath.Dir(file), filepath.Dir(file))
	for _, a := range s.parse(file).attributes {
		if a.name == "source" {
			dirs = append(dirs, each(p.texts(a.expr), p.absolute)...)
		}
	}
	return dirs
}

var (
	// readingFunctions take a path first. Terragrunt itself tells of the toldFunctions, where they are called in locals.
	readingFunctions = []string{
		"file", "filebase64", "fileexists", "templatefile", "filemd5", "filesha1", "filesha256", "filesha512", "filebase64sha256", "filebase64sha512",
	}
	toldFunctions = []string{"read_terragrunt_config", "read_tfvars_file", "sops_decrypt_file", "mark_as_read"}

	// readingCode finds what generated code could read with.
	readingCode = regexp.MustCompile(`\b(?:template)?file\w*\(|\bsource\s*=\s*"[./]`)
)

// pathsOf returns what a call reads.
func (p place) pathsOf(c call) []string {
	p.loops = c.loops
	switch {
	case len(c.Args) == 2 && c.Name == "fileset":
		return combine(p.texts(c.Args[0]), p.call(c.FunctionCallExpr), func(dir, name string) string { return dir + "/" + name })
	case len(c.Args) == 0:
	case slices.Contains(readingFunctions, c.Name), slices.Contains(toldFunctions, c.Name) && c.outermost != "locals":
		return p.texts(c.Args[0])
	}
	return nil
}

// scanCode reads a file of a module.
func (p place) scanCode(found *uses) {
	parsed := p.parse(p.file)
	for _, c := range parsed.calls {
		for _, name := range p.pathsOf(c) {
			// Terragrunt runs a copy of the module, so what starts in the module stays in it.
			if !strings.HasPrefix(name, anything) {
				name = strings.ReplaceAll(name, anything, anyName)
			}
			found.addFile(p.absolute(name))
		}
	}
	for _, a := range parsed.attributes {
		if a.outermost == "module" && a.name == "source" {
			sources := p.texts(a.expr)
			found.unknown = found.unknown || slices.ContainsFunc(sources, func(source string) bool {
				return strings.ContainsAny(source, unknown) && strings.IndexAny(source, unknown+"./") == 0
			})
			p.scanSources(sources, found)
		}
	}
}

func (p place) scanSources(sources []string, found *uses) {
	for _, source := range sources {
		if dir := p.absolute(source); isDir(dir) {
			p.scanModule(dir, found)
		}
	}
}

// scanConfig reads a file of Terragrunt.
func (p place) scanConfig(found *uses) {
	if slices.Contains(found.configs, p.file) {
		return
	}
	found.configs = append(found.configs, p.file)
	found.addLink(p.file)
	parsed := p.parse(p.file)
	for _, c := range parsed.calls {
		// Nobody can tell what a program reads.
		found.unknown = found.unknown || c.Name == "run_cmd"
		for _, name := range p.pathsOf(c) {
			for _, file := range p.addPath(name, found) {
				if c.Name == "read_terragrunt_config" {
					// What that file reads is hidden if its own name is.
					found.unknown = found.unknown || strings.ContainsAny(file, unknown)
					p.scanRead(file, p.unit, found)
				}
			}
		}
	}
	for _, a := range parsed.attributes {
		p.scanAttribute(a, found)
	}
}

// addPath adds two files for a relative path in an included file: Terragrunt takes it from that file in some functions.
func (p place) addPath(name string, found *uses) (files []string) {
	if name == "" {
		return nil
	}
	files = slices.Compact([]string{p.absolute(name), place{dir: filepath.Dir(p.file)}.absolute(name)})
	for _, file := range files {
		found.addFile(file)
	}
	return files
}

func (p place) scanAttribute(a attribute, found *uses) {
	switch {
	case a.outermost == "inputs", a.name == "execute", a.name == "env_vars":
		p.addNamedFiles(p.texts(a.expr), found)
	case a.outermost == "generate":
		found.unknown = found.unknown || slices.ContainsFunc(p.texts(a.expr), readingCode.MatchString)
	case a.outermost != "terraform":
	case a.name == "source":
		// Of a source that is not known here, Terragrunt tells the files.
		p.scanSources(p.texts(a.expr), found)
	case strings.HasSuffix(a.name, "_var_files"):
		for _, name := range p.texts(a.expr) {
			p.addPath(name, found)
		}
	case a.name == "arguments":
		p.scanArguments(p.texts(a.expr), found)
	}
}

// fileOption is an option of the tool that takes a file.
var fileOption = regexp.MustCompile(`(?s)^--?(?:var-file|target-file|exclude-file|backend-config)(?:=(.*))?$`)

func (p place) scanArguments(arguments []string, found *uses) {
	// The order is not known, so any plain argument may be the value of an option that stands alone.
	valueFollows := slices.ContainsFunc(arguments, func(argument string) bool {
		return fileOption.MatchString(argument) && !strings.Contains(argument, "=")
	})
	for _, argument := range arguments {
		name := argument
		if option := fileOption.FindStringSubmatch(argument); option != nil {
			name = option[1]
		} else if strings.HasPrefix(argument, "-") || !valueFollows && !strings.HasPrefix(argument, anything) {
			continue
		}
		// KEY=VALUE is no file.
		if !strings.Contains(name, "=") {
			p.addPath(name, found)
		}
	}
}

// addNamedFiles adds what a text names in the checkout, since a provider or a hook may read it.
func (p place) addNamedFiles(texts []string, found *uses) {
	for _, text := range texts {
		file := p.absolute(text)
		if !strings.Contains(text, "/") || !within(file, p.top) || within(p.unit, file) {
			continue
		}
		if _, err := os.Stat(file); err == nil {
			found.addFile(file)
		}
	}
}
