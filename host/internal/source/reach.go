package source

import (
	"bytes"
	"context"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/sdk"
)

// reach is a path that an entry may need, relative to that entry.
type reach struct {
	path string
	// link says that the path is a symbolic link, whose target is needed.
	link bool
	// fromRoot is the path as it is written. Without path.module in front, the tool starts it at the root module.
	fromRoot string
	// inCode says that OpenTofu's own files name it, rather than a script.
	inCode bool
	// unused says that it comes from a script which no code names.
	unused bool
}

var (
	pathPattern    = regexp.MustCompile(`[\pL\pN_.@+/-]*\.\.[\pL\pN_.@+/-]*`)
	dirnamePattern = regexp.MustCompile(`((?:dirname\(\s*)+)(?:abspath\(\s*)?path\.module`)
	rootPattern    = regexp.MustCompile(`((?:dirname\(\s*)+)(?:abspath\(\s*)?path\.(?:root|cwd)`)
	// What these folders name is of no use to the module itself.
	sampleDirs = []string{"test", "tests", "examples"}
)

// reachesOf lists what a file or folder may need from outside itself. A file
// is read according to name, by which it was reached.
func (s *Source) reachesOf(ctx context.Context, revision string, entry sdk.Entry, name string) ([]reach, error) {
	return s.reaches.Get(place{entry.Digest, name}, func() ([]reach, error) {
		if entry.Kind != sdk.EntryFile {
			return s.scanFolder(ctx, revision, entry)
		}
		if !hclfile.IsCode(name) && !isScript(name) && !isData(name) {
			return nil, nil
		}
		reaches, _, err := s.scan(ctx, revision, entry, name, "..")
		return reaches, err
	})
}

// scanFolder reads the code first, then the scripts and data files that it names, and so on from those.
func (s *Source) scanFolder(ctx context.Context, revision string, folder sdk.Entry) (reaches []reach, err error) {
	entries, err := s.list(ctx, revision, folder)
	if err != nil {
		return nil, err
	}
	relative := func(file sdk.Entry) string { return strings.TrimPrefix(file.Path, folder.Path+"/") }
	var named, others []sdk.Entry
	for _, child := range entries {
		top, _, _ := strings.Cut(relative(child), "/")
		switch {
		case child.Kind == sdk.EntryLink:
			reaches = append(reaches, reach{path: relative(child), link: true})
		case child.Kind != sdk.EntryFile || slices.Contains(sampleDirs, top):
		case hclfile.IsCode(child.Path):
			named = append(named, child)
		case isScript(child.Path) || isData(child.Path):
			others = append(others, child)
		}
	}
	for i := 0; i < len(named); i++ {
		name := relative(named[i])
		found, content, err := s.scan(ctx, revision, named[i], name, path.Dir(name))
		if err != nil {
			return nil, err
		}
		reaches = append(reaches, found...)
		others = slices.DeleteFunc(others, func(other sdk.Entry) bool {
			isNamed := names(content, relative(other))
			if isNamed {
				named = append(named, other)
			}
			return isNamed
		})
	}
	for _, script := range slices.DeleteFunc(others, func(other sdk.Entry) bool { return !isScript(other.Path) }) {
		found, _, err := s.scan(ctx, revision, script, relative(script), path.Dir(relative(script)))
		if err != nil {
			return nil, err
		}
		for _, r := range found {
			r.unused = true
			reaches = append(reaches, r)
		}
	}
	return reaches, nil
}

// names says whether a text has a file's name, the end of a computed name with its extension, or its folder.
func names(text []byte, file string) bool {
	signs := []string{path.Base(file), "*" + path.Ext(file), "}" + path.Ext(file)}
	if dir := path.Dir(file); dir != "." {
		signs = append(signs, path.Base(dir)+"/$", path.Base(dir)+"/*", "/"+path.Base(dir)+`"`)
	}
	return slices.ContainsFunc(signs, func(sign string) bool { return bytes.Contains(text, []byte(sign)) })
}

// scan returns the upward paths that a file names, joined to dir, and its content.
func (s *Source) scan(ctx context.Context, revision string, file sdk.Entry, name, dir string) (reaches []reach, content []byte, err error) {
	content, err = s.read(ctx, revision, file)
	if err != nil {
		return nil, nil, err
	}
	inCode := hclfile.IsCode(name)
	if inCode {
		if err := hclfile.Check(file.Path, content); err != nil {
			return nil, nil, err
		}
		for _, parent := range parentsNamed(rootPattern, content) {
			reaches = append(reaches, reach{fromRoot: parent, inCode: true})
		}
	}
	for _, found := range pathsIn(name, content) {
		reaches = append(reaches, reach{path: path.Join(dir, found), fromRoot: found, inCode: inCode})
		if !inCode && !isScript(name) {
			// The code that reads a data file joins its paths to its own folder.
			reaches = append(reaches, reach{path: found})
		}
	}
	return reaches, content, nil
}

func isData(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json", ".toml", ".csv", ".txt"}, path.Ext(name))
}

// pathsIn finds the upward paths in a file of any kind.
func pathsIn(name string, content []byte) []string {
	if hclfile.IsNative(name) || path.Ext(name) == ".tfvars" {
		return pathsInHCL(content)
	}
	return pathsInText(string(content), false)
}

// parentsNamed turns each match of nested dirname calls into a path such as ../../.
func parentsNamed(pattern *regexp.Regexp, content []byte) (paths []string) {
	for _, match := range pattern.FindAllSubmatch(content, -1) {
		paths = append(paths, strings.Repeat("../", bytes.Count(match[1], []byte("("))))
	}
	return paths
}

func isScript(name string) bool {
	return slices.ContainsFunc([]string{".sh", ".bash", ".py", "Chart.yaml"},
		func(suffix string) bool { return strings.HasSuffix(name, suffix) })
}

// pathsInHCL looks in strings only, so that a comment brings nothing along.
func pathsInHCL(content []byte) []string {
	paths := parentsNamed(dirnamePattern, content)
	if !bytes.Contains(content, []byte("..")) {
		return paths
	}
	tokens, _ := hclsyntax.LexConfig(content, "", hcl.InitialPos)
	var text []byte
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenQuotedLit || token.Type == hclsyntax.TokenStringLit {
			text = append(text, token.Bytes...)
		} else if len(text) > 0 {
			paths, text = append(paths, pathsInText(string(text), token.Type == hclsyntax.TokenTemplateInterp)...), nil
		}
	}
	return paths
}

// pathsInText finds paths that hold a "..". Where a path goes on with a
// variable or a pattern, its whole folder is taken. A space may or may not end it.
func pathsInText(text string, continued bool) []string {
	var paths []string
	for _, span := range pathPattern.FindAllStringIndex(text, -1) {
		found, after := text[span[0]:span[1]], text[span[1]:]
		if !slices.Contains(strings.Split(found, "/"), "..") || found == ".." && text != ".." {
			continue
		}
		if strings.HasSuffix(text[:span[0]], "%") || strings.HasSuffix(text[:span[0]], "$") {
			_, found, _ = strings.Cut(found, "/") // The path starts with a variable.
		}
		open := after == "" && continued || after != "" && strings.ContainsAny(after[:1], "$%*?{")
		if open && !strings.HasSuffix(found, "..") {
			found, _ = path.Split(found)
		}
		paths = append(paths, strings.TrimLeft(found, "/"))
		if strings.HasPrefix(after, " ") && !continued {
			line, _, _ := strings.Cut(text[span[0]:], "\n")
			paths = append(paths, strings.TrimLeft(line, "/"))
		}
	}
	return paths
}
