package pipelines

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// scanner finds what `terragrunt find` leaves out: files that are read outside locals, by OpenTofu's
// functions or by providers, and the modules that a module calls. It parses each file of a checkout once.
type scanner struct {
	top, root   string
	parsed      map[string]*syntax
	moduleReads map[moduleUse]*moduleReads
	// refusal is that of the first file past HCL's limits.
	refusal error
}

func newScanner(top, root string) *scanner {
	return &scanner{top: top, root: root, parsed: map[string]*syntax{}, moduleReads: map[moduleUse]*moduleReads{}}
}

// unitScan is the scan of one unit.
type unitScan struct {
	*scanner
	uses
	dir string
	// included and read are the files that `find` has evaluated, beside the unit's own.
	included, read []place
	// sources are the local folders that its source may name. The tool runs in a copy of one.
	sources []string
	// varFiles may be relative to that copy.
	varFiles []string
	// foldersAbove are those around the unit that it passes on, as the start of a path.
	foldersAbove []string
}

// scan takes a unit and its own file.
func (s *scanner) scan(u *unit, own string) *uses {
	scan := &unitScan{scanner: s, dir: filepath.Join(s.root, u.Path), uses: uses{names: map[string]bool{}}}
	for _, name := range slices.Sorted(maps.Values(u.Includes)) {
		file := filepath.Join(s.root, name)
		scan.includes = append(scan.includes, file)
		scan.included = append(scan.included, scan.at(file, scan.dir))
	}
	var codeFolders []string
	for _, name := range u.Reading {
		file := filepath.Join(s.root, name)
		if hclfile.IsLoaded(filepath.Base(file)) {
			codeFolders = append(codeFolders, filepath.Dir(file))
			continue
		}
		scan.addFile(file)
		if scan.isConfig(file) && !slices.Contains(scan.includes, file) {
			scan.read = append(scan.read, scan.at(file, filepath.Dir(file)))
		}
	}
	for _, p := range append(slices.Clone(scan.included), scan.at(filepath.Join(s.root, own), scan.dir)) {
		maps.Copy(scan.names, s.parse(p.file).names)
		scan.scanConfig(p)
	}
	for _, p := range scan.read {
		scan.scanConfig(p)
	}
	for _, file := range scan.configs {
		names := s.parse(file).names
		isRead := file != filepath.Join(s.root, own) && !slices.Contains(scan.includes, file)
		if isRead && (names["mock_outputs_merge_strategy_with_state"] || names["mock_outputs_merge_with_state"]) {
			scan.merging = append(scan.merging, file)
		}
	}
	// Of a source that is not known here, Terragrunt tells the files.
	for _, dir := range codeFolders {
		if !slices.ContainsFunc(scan.sources, func(source string) bool { return within(dir, source) }) {
			scan.sources = append(scan.sources, dir)
		}
	}
	scan.scanModules()
	return &scan.uses
}

func (s *unitScan) at(file, dir string) place {
	return place{scanner: s.scanner, unit: s, file: file, dir: dir, scope: []string{file}, locals: map[string][]string{}}
}

func (s *scanner) isConfig(file string) bool {
	return strings.HasSuffix(strings.TrimSuffix(file, ".json"), ".hcl") && within(file, s.top)
}

// templatesOf returns the local folders from which a stack copies its units.
func (s *scanner) templatesOf(file string) (dirs []string) {
	stack := unitScan{scanner: s, dir: filepath.Dir(file)}
	p := stack.at(file, stack.dir)
	for _, a := range s.parse(file).attributes {
		if a.name == "source" {
			dirs = append(dirs, each(p.texts(a.expr), p.absolute)...)
		}
	}
	return dirs
}

// readingCode finds what a template or generated code could read with.
var readingCode = regexp.MustCompile(`\b(?:template)?file\w*\(|\bsource\s*=\s*"[./` + unknown + `]`)

// readsMore says whether a file that becomes code may read further files.
func (s *scanner) readsMore(file string) bool {
	if !within(file, s.top) {
		return false
	}
	text, _ := value.ReadFile(file)
	return readingCode.Match(text)
}

// scanConfig reads a file of Terragrunt.
func (s *unitScan) scanConfig(p place) {
	if slices.Contains(s.configs, p.file) {
		return
	}
	s.configs = append(s.configs, p.file)
	parsed := s.parse(p.file)
	for _, c := range parsed.calls {
		// Nobody can tell what a program reads.
		if c.Name == "run_cmd" {
			s.unknown = true
		}
		for _, name := range p.pathsOf(c) {
			for _, file := range p.candidates(name) {
				s.addFile(file)
				s.follow(c, file)
			}
		}
	}
	for _, a := range parsed.attributes {
		s.scanAttribute(p, a)
	}
}

// candidates has two files for a relative path in an included file: Terragrunt takes it from that file in some functions.
func (p place) candidates(name string) []string {
	if name == "" {
		return nil
	}
	return slices.Compact([]string{p.absolute(name), absolute(filepath.Dir(p.file), name)})
}

// follow looks into a file that a call has evaluated.
func (s *unitScan) follow(c call, file string) {
	switch {
	case c.Name == "templatefile" || c.outermost == "generate" && c.Name == "file":
		s.unknown = s.unknown || s.readsMore(file)
	case c.Name != "read_terragrunt_config":
	case !isKnown(file):
		// What that file reads is hidden if its own name is.
		s.unknown = true
	case isDir(file):
		for _, name := range unitFiles {
			s.follow(c, filepath.Join(file, name))
		}
	case s.isConfig(file):
		s.scanConfig(s.at(file, filepath.Dir(file)))
	}
}

func (s *unitScan) scanAttribute(p place, a attribute) {
	switch {
	case a.outermost == "inputs":
		s.addNamedFiles(p, p.texts(a.expr))
	case a.outermost == "generate":
		s.unknown = s.unknown || slices.ContainsFunc(p.texts(a.expr), readingCode.MatchString)
	case a.outermost != "terraform":
	case a.name == "source":
		for _, source := range p.texts(a.expr) {
			// It may be an archive.
			local := p.absolute(source)
			if isDir(local) || isFile(local) {
				s.sources = append(s.sources, local)
			}
		}
	case strings.HasSuffix(a.name, "_var_files"):
		s.addVarFiles(p, p.texts(a.expr))
	case a.name == "arguments":
		s.addVarFiles(p, filesOfArguments(p.texts(a.expr)))
		s.addNamedFiles(p, s.wordsOf(p.texts(a.expr)))
	case a.name == "execute", a.name == "env_vars", strings.HasPrefix(a.name, "TF_"):
		s.addNamedFiles(p, s.wordsOf(p.texts(a.expr)))
		// As in TF_CLI_ARGS.
		for _, text := range p.texts(a.expr) {
			for _, option := range fileOptionInText.FindAllStringSubmatch(text, -1) {
				s.addVarFiles(p, option[1:])
			}
		}
	}
}

func (s *unitScan) addVarFiles(p place, names []string) {
	for _, name := range names {
		for _, file := range p.candidates(name) {
			s.addFile(file)
			s.varFiles = append(s.varFiles, name)
		}
	}
}

// These find the options of the tool that take a file, and what -var and -backend-config take in place of one.
var (
	keyAndValue      = regexp.MustCompile(`^[^/]*=`)
	fileOption       = regexp.MustCompile(`(?s)^--?(?:var-file|target-file|exclude-file|backend-config)(?:=(.*))?$`)
	fileOptionInText = regexp.MustCompile(`-(?:var|target|exclude)-file[=\s]+["']?([^\s"']+)`)
)

func filesOfArguments(arguments []string) (names []string) {
	// The order is not known, so any plain argument may be the value of an option that stands alone.
	valueFollows := slices.ContainsFunc(arguments, func(argument string) bool {
		return fileOption.MatchString(argument) && !strings.Contains(argument, "=")
	})
	for _, argument := range arguments {
		option := fileOption.FindStringSubmatch(argument)
		switch {
		case option != nil:
			names = append(names, option[1])
		case strings.HasPrefix(argument, anything), valueFollows && !strings.HasPrefix(argument, "-"):
			names = append(names, argument)
		}
	}
	return slices.DeleteFunc(names, keyAndValue.MatchString)
}

// wordsOf returns the texts, and the words that each has as a command line.
func (s *scanner) wordsOf(texts []string) []string {
	// The checkout's own path may have separators in it.
	const checkout = "\x02"
	isSeparator := func(r rune) bool { return strings.ContainsRune(" \t\n=;&|<>()'\"", r) }
	words := slices.Clone(texts)
	for _, text := range texts {
		for word := range strings.FieldsFuncSeq(strings.ReplaceAll(text, s.top, checkout), isSeparator) {
			words = append(words, strings.ReplaceAll(word, checkout, s.top))
		}
	}
	return words
}

// addNamedFiles adds what texts name in the checkout, since a provider or a hook may read it.
func (s *unitScan) addNamedFiles(p place, texts []string) {
	for _, text := range texts {
		file := s.namedFile(p.dir, text)
		switch {
		case file == "":
		case within(s.dir, file):
			s.foldersAbove = append(s.foldersAbove, file)
		default:
			s.addFile(file)
		}
	}
}

// namedFile returns the path in the checkout that a text names, or "" if it is some other text.
func (s *scanner) namedFile(dir, text string) string {
	if !strings.Contains(text, "/") {
		return ""
	}
	file := absolute(dir, strings.ReplaceAll(text, anything, anyName))
	if !within(file, s.top) {
		return ""
	}
	if !isKnown(file) {
		if filepath.IsAbs(text) || strings.HasPrefix(text, "../") {
			return file
		}
		return ""
	}
	if _, err := os.Stat(file); err != nil {
		return ""
	}
	return file
}
