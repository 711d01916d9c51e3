package project

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/internal/atomicfile"
	"github.com/terrace-iac/terrace/internal/words"
	"github.com/terrace-iac/terrace/sdk"
)

// Lock is the commit that a unit's revision points to.
type Lock struct {
	Unit     string `json:"unit"`
	File     string `json:"file"`
	Revision string `json:"revision"`
	// Previous is the commit that the file had, or empty. It equals Commit for a lock that was current.
	Previous string `json:"previous"`
	Commit   string `json:"commit"`
}

// lockable is a unit with a revision.
type lockable struct {
	doc    *unitDocument
	source Source
}

// UpdateLocks sets the commit of each nyl unit that has a revision, or of only
// some, in all files or in none. With check it writes nothing. It returns the
// locks that were current too. p still describes the files as they were.
func UpdateLocks(ctx context.Context, p *Project, resolve func(ctx context.Context, source Source) (commit string, err error), only []string, check bool) ([]Lock, error) {
	units, err := p.lockables(only)
	if err != nil {
		return nil, err
	}
	locks := []Lock{}
	// Units on one revision get one commit, even if the branch moves meanwhile.
	commits := map[[2]string]string{}
	var changed []*file
	edited := map[*file][]byte{}
	for _, unit := range units {
		f, key := unit.doc.file, [2]string{unit.source.URL, unit.source.Revision}
		lock := Lock{Unit: unit.doc.name.Value, File: f.name, Revision: unit.source.Revision, Previous: scalar(unit.doc.spec.Get("source", "commit"))}
		if commits[key] == "" {
			commits[key], err = resolve(ctx, unit.source)
			if err == nil && !commitID.Allows(commits[key]) {
				err = fmt.Errorf("%q is not a commit's ID", commits[key])
			}
			if err != nil {
				return nil, fmt.Errorf("%s: cannot resolve the revision %q of unit %q: %w", unit.source.Pos, lock.Revision, lock.Unit, err)
			}
		}
		lock.Commit = commits[key]
		locks = append(locks, lock)
		if lock.Commit == lock.Previous {
			continue
		}
		if edited[f] == nil {
			changed, edited[f] = append(changed, f), f.content
		}
		edited[f] = setCommit(edited[f], unit.doc.index, lock.Commit)
		if edited[f] == nil {
			return nil, diag.Errorf(unit.source.Pos, "save the file as UTF-8, and write source out with no anchor or alias; or set commit: "+lock.Commit+" by hand",
				"the commit of unit %q cannot be set without changing something else", lock.Unit)
		}
	}
	if check {
		return locks, nil
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := writeAll(changed, edited); err != nil {
		return nil, err
	}
	return locks, nil
}

func (p *Project) lockables(only []string) (units []lockable, err error) {
	var mistakes diag.List
	var all, withRevision []string
	for _, doc := range p.units {
		name := doc.name.Value
		all = append(all, name)
		if doc.api != UnitsAPI || len(only) > 0 && !slices.Contains(only, name) {
			continue
		}
		source, err := doc.lockedSource()
		mistakes.Include(doc.name.Pos, err)
		if err != nil || source.Revision != "" {
			units, withRevision = append(units, lockable{doc, source}), append(withRevision, name)
		}
	}
	for _, name := range only {
		if !slices.Contains(all, name) {
			mistakes.Add(diag.Pos{}, fmt.Sprintf("there is no unit %q", name), words.Suggest(name, all))
		} else if !slices.Contains(withRevision, name) {
			mistakes.Add(diag.Pos{}, fmt.Sprintf("unit %q has no revision to lock", name), "name a branch or a tag as its source.revision")
		}
	}
	return units, mistakes.Err()
}

// lockedSource returns the one source that all environments read, with its
// revision as the ref. It is zero if there is nothing to lock.
func (doc *unitDocument) lockedSource() (Source, error) {
	readings := slices.DeleteFunc(slices.Clone(doc.readings), func(r *reading) bool { return !r.enabled })
	written := doc.spec.Get("source")
	if len(readings) == 0 {
		// With no values to fill them in, templates leave the repository or the revision open.
		if templated(written.Get("repository")) || templated(written.Get("repositoryRef")) {
			return Source{}, nil
		}
		readings = doc.readings[:1]
	}
	first, commit := readings[0], written.Get("commit")
	for _, r := range readings {
		if r.Source.Revision == "" && written.Get("revision").Absent() {
			continue
		}
		// A commit that is no ID is about to be replaced.
		others := slices.DeleteFunc(slices.Clone(r.mistakes), func(d diag.Diagnostic) bool { return commit != nil && d.Pos == commit.Pos })
		switch {
		case len(others) > 0:
			return Source{}, others
		case templated(commit) || written.Kind != value.Map:
			return Source{}, diag.Errorf(written.Pos, "write source and its commit out, or update the Environments' values by hand", "the commit of unit %q comes from a template, so it cannot be set here", r.Name)
		case r.Source.URL != first.Source.URL || r.Source.Revision != first.Source.Revision:
			return Source{}, diag.Errorf(written.Pos, "give each environment a document of its own, or all of them the same revision",
				"unit %q has one commit, and environments %q and %q read different revisions or repositories", r.Name, first.environment, r.environment)
		}
	}
	source := first.Source
	source.Ref = sdk.Ref{Any: source.Revision}
	return source, nil
}

func templated(v *value.Value) bool {
	return v != nil && opener.Match(v.JSON())
}

// writeAll prepares every file before it replaces the first, and puts them back if one cannot be replaced.
func writeAll(files []*file, edited map[*file][]byte) error {
	var pending []*atomicfile.Draft
	for _, f := range files {
		if now, err := os.ReadFile(f.path); err != nil || !bytes.Equal(now, f.content) {
			return diag.Errorf(diag.Pos{File: f.name}, "run the command again", "the file changed while the revisions were resolved")
		}
		next, err := atomicfile.New(f.path, 0o644)
		if err == nil {
			defer next.Discard()
			_, err = next.Write(edited[f])
		}
		if err != nil {
			return fmt.Errorf("cannot write %s: %w", f.name, err)
		}
		pending = append(pending, next)
	}
	for i, next := range pending {
		if err := next.Commit(); err != nil {
			for _, done := range files[:i] {
				err = errors.Join(err, atomicfile.Write(done.path, done.content, 0o644))
			}
			return fmt.Errorf("cannot write %s: %w", files[i].name, err)
		}
	}
	return nil
}
