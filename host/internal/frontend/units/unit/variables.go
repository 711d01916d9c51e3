package unit

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment/store"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/project"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/sdk"
)

// Variables reach the tool as files that it loads by itself, in the order of their
// names, because -var-file is not taken by every command that needs them.
const (
	// lastInOrder sorts after the name of any of the folder's own files.
	lastInOrder         = "~"
	unitVariables       = lastInOrder + "variables.auto.tfvars.json"
	controllerVariables = "generated.auto.tfvars.json"
)

func (s *Set) addVarFiles(ctx context.Context, f *folder) error {
	for i, file := range f.unit.VarFiles {
		content, err := f.ReadFile(ctx, f.revision.ID, file.Value)
		if errors.Is(err, sdk.ErrNotFound) {
			return diag.Errorf(file.Pos, "correct the path", "%s has no file %s", f.Config().URL.Value, file.Value)
		} else if err != nil {
			return at(file.Pos, err)
		}
		f.files[varFileName(i, file.Value)] = bundle.File{Content: content}
	}
	return nil
}

// varFileName is what the work folder calls one of a unit's varFiles.
func varFileName(index int, file string) string {
	name, isJSON := strings.CutSuffix(path.Base(file), ".json")
	name = fmt.Sprintf("%s%03d-%s.auto.tfvars", lastInOrder, index+1, strings.TrimSuffix(name, ".tfvars"))
	if isJSON {
		name += ".json"
	}
	return name
}

// checkEmptiedFiles refuses a variable file that is empty, and had content when the unit was applied.
// A failed download or redirect leaves such a file, and every variable would go back to its default.
func (s *Set) checkEmptiedFiles(ctx context.Context, f *folder) (diags diag.List) {
	applied := s.records.Step(f.unit.Name).Latest()
	if applied == nil {
		return nil
	}
	storedBundle := sync.OnceValues(func() (*bundle.Bundle, error) { return s.env.Bundles.Fetch(ctx, f.unit.Name, applied.Bundle) })
	// Without the bundle nothing tells, and the next reconcile stores it again.
	check := func(file config.Text, now []byte, before func(*bundle.Bundle) ([]byte, error)) {
		if !hclfile.SetsNothing(now) {
			return
		}
		stored, err := storedBundle()
		if err != nil {
			return
		}
		if content, err := before(stored); err == nil && !hclfile.SetsNothing(content) {
			diags.Add(file.Pos, file.Value+" is empty, and had variables when the unit was applied", "restore it; to go back to the defaults, delete it")
		}
	}
	for i, file := range f.unit.VarFiles {
		name := varFileName(i, file.Value)
		check(file, f.files[name].Content, func(stored *bundle.Bundle) ([]byte, error) {
			files, err := stored.Files()
			return files[name].Content, err
		})
	}
	loaded, _ := f.ReadTop(ctx, f.revision.ID, f.dir(), worker.IsLoadedVariables) // They were read when the unit's files were picked.
	for _, name := range slices.Sorted(maps.Keys(loaded)) {
		file := config.Text{Value: path.Join(f.dir(), name), Pos: f.unit.Source.Path.Pos}
		check(file, loaded[name], func(stored *bundle.Bundle) ([]byte, error) { return stored.ModuleFile(file.Value) })
	}
	return diags
}

// variables lays vars and varsFrom over the unit's own.
func (s *Set) variables(ctx context.Context, u *project.Unit) (*value.Value, error) {
	all := map[string]*value.Value{}
	for _, name := range u.Variables.Keys() {
		all[name] = u.Variables.Get(name)
	}
	set := func(name string, content []byte, from project.Object) error {
		all[name] = value.Of(string(content))
		if !utf8.Valid(content) {
			return diag.Errorf(from.Pos, "store it in base64, or use fileMappings", "the value of variable %s in %s is no text", name, refOf(from))
		}
		return nil
	}
	for _, v := range u.Vars {
		if v.From == nil {
			all[v.Name] = v.Value
			continue
		}
		content, err := s.env.SecretKey(ctx, store.Config(s.Store), refOf(*v.From), v.Key)
		if err == nil {
			err = set(v.Name, content, *v.From)
		}
		if err != nil && (!v.Optional || !errors.Is(err, sdk.ErrNotFound)) {
			return nil, at(v.From.Pos, err)
		}
	}
	for _, from := range u.VarsFrom {
		keys, err := s.env.Store(store.Config(s.Store)).Read(ctx, refOf(from.Object))
		if err != nil && (!from.Optional || !errors.Is(err, sdk.ErrNotFound)) {
			return nil, at(from.Pos, err)
		}
		renames := slices.Clone(from.Keys)
		for key := range keys {
			if from.Keys == nil {
				renames = append(renames, project.Rename{Key: key, Variable: key})
			}
		}
		for _, rename := range renames {
			if content, found := keys[rename.Key]; found {
				if err := set(rename.Variable, content, from.Object); err != nil {
					return nil, err
				}
			}
		}
	}
	merged := &value.Value{Kind: value.Map}
	for _, name := range slices.Sorted(maps.Keys(all)) {
		merged.Entries = append(merged.Entries, value.Entry{Key: name, Value: all[name]})
	}
	return merged, nil
}

// substitute returns a tree in which some nodes are replaced.
func substitute(node *value.Value, replacements map[*value.Value]*value.Value) *value.Value {
	if replacement := replacements[node]; replacement != nil {
		return replacement
	}
	copied := *node.KeepDigits()
	copied.Items, copied.Entries = slices.Clone(node.Items), slices.Clone(node.Entries)
	for i, item := range node.Items {
		copied.Items[i] = substitute(item, replacements)
	}
	for i, entry := range node.Entries {
		copied.Entries[i].Value = substitute(entry.Value, replacements)
	}
	return &copied
}

// point follows a JSON pointer's tokens, and returns nil if they lead nowhere.
func point(node *value.Value, tokens []string) *value.Value {
	for _, token := range tokens {
		if i, err := strconv.Atoi(token); err == nil && node != nil && i >= 0 && i < len(node.Items) && strconv.Itoa(i) == token {
			node = node.Items[i]
		} else {
			node = node.Get(token)
		}
	}
	return node
}
