package pipelines

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
)

// moduleUse is a folder of code as the tool meets it.
type moduleUse struct {
	dir string
	// copiedTo is what path.module stands for, and workDir where other relative paths start.
	copiedTo, workDir string
}

// moduleReads is what the code in one folder reads.
type moduleReads struct {
	uses
	calls []moduleUse
	// ends are the ends of paths whose start is not known here, as in "${var.root}/src".
	ends []string
}

// scanModules follows the unit's code through the modules that it calls.
func (s *unitScan) scanModules() {
	pending := []moduleUse{{s.dir, s.dir, s.dir}}
	for _, source := range s.sources {
		// Terragrunt copies the unit's own files into the module.
		pending = append(pending, moduleUse{source, source, source}, moduleUse{s.dir, source, source})
		for _, name := range s.varFiles {
			s.addFile(absolute(source, name))
		}
	}
	seen := map[moduleUse]bool{}
	for len(pending) > 0 {
		use := pending[0]
		pending = pending[1:]
		if seen[use] || !within(use.dir, s.top) {
			continue
		}
		seen[use] = true
		reads := s.readModule(use)
		s.addModule(use.dir, reads)
		pending = append(pending, reads.calls...)
	}
}

func (s *unitScan) addModule(dir string, reads *moduleReads) {
	// The unit's own folder has a reason of its own.
	if dir != s.dir && !slices.Contains(s.modules, dir) {
		s.modules = append(s.modules, dir)
	}
	s.unknown = s.unknown || reads.unknown
	for _, file := range reads.files {
		s.addFile(file)
	}
	for _, folder := range s.foldersAbove {
		for _, end := range reads.ends {
			file := s.namedFile(folder, folder+end)
			if file != "" {
				s.addFile(file)
			}
		}
	}
}

func (s *scanner) readModule(use moduleUse) *moduleReads {
	if s.moduleReads[use] != nil {
		return s.moduleReads[use]
	}
	reads := &moduleReads{}
	s.moduleReads[use] = reads
	p := place{scanner: s, module: use.copiedTo, dir: use.workDir, scope: codeFiles(use.dir), locals: map[string][]string{}}
	for _, file := range p.scope {
		p.file = file
		parsed := s.parse(file)
		for _, c := range parsed.calls {
			reads.addCall(p, c)
		}
		for _, a := range parsed.attributes {
			if a.outermost == "module" && a.name == "source" {
				reads.addSources(p, p.texts(a.expr))
			} else {
				reads.addNamedFiles(p, p.texts(a.expr))
			}
		}
	}
	return reads
}

func codeFiles(dir string) (files []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if hclfile.IsLoaded(entry.Name()) {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files
}

func (m *moduleReads) addCall(p place, c call) {
	for _, name := range p.pathsOf(c) {
		// Terragrunt runs a copy of the module, so what starts in the module stays in it.
		if !strings.HasPrefix(name, anything) {
			name = strings.ReplaceAll(name, anything, anyName)
		}
		file := p.absolute(name)
		m.addFile(file)
		if c.Name == "templatefile" && p.readsMore(file) {
			m.unknown = true
		}
	}
}

func (m *moduleReads) addSources(p place, sources []string) {
	for _, source := range sources {
		if !isKnown(source) && strings.IndexAny(source, unknown+"./") == 0 {
			m.unknown = true
		}
		// The calls of a module behind a link start where the link leads.
		dir := absolute(p.module, source)
		target, err := filepath.EvalSymlinks(dir)
		if err == nil {
			m.calls = append(m.calls, moduleUse{dir, dir, p.dir}, moduleUse{target, target, p.dir})
		}
	}
}

// addNamedFiles adds what a provider may read, such as the folder of an archive or of a chart.
func (m *moduleReads) addNamedFiles(p place, texts []string) {
	for _, text := range texts {
		if strings.HasPrefix(text, anything+"/") && !strings.HasPrefix(text, anything+"/"+anything) {
			m.ends = append(m.ends, text[len(anything):])
		}
		file := p.namedFile(p.dir, text)
		if file != "" && !within(file, p.module) {
			m.addFile(file)
		}
	}
}
