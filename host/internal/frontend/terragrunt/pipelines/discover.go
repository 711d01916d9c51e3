package pipelines

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// discovery asks Terragrunt for the units of one commit, and what each depends on and reads.
type discovery struct {
	*tree
	project *Project
	access  Access
	env     []string
	scanner *scanner
}

// discover fails only if Terragrunt cannot be asked. What it cannot read is left in the tree.
func (p *Project) discover(ctx context.Context, t *tree, access Access) error {
	if t.units != nil {
		return nil
	}
	t.units = map[string]*unit{}
	if !isDir(t.root) {
		return nil
	}
	d := discovery{tree: t, project: p, access: access, env: p.request.Env, scanner: newScanner(t.top, t.root)}
	if err := d.generateStacks(ctx); err != nil {
		return err
	}
	translated, err := d.translateJSONUnits()
	if err != nil {
		return err
	}
	if err := d.findUnits(ctx); err != nil {
		return err
	}
	for _, file := range translated {
		if err := os.Remove(file); err != nil {
			return err
		}
	}
	t.unreadable = errors.Join(t.unreadable, t.checkUnitFiles())
	t.noteExcludedDependencies()
	return cmp.Or(d.scanner.refusal, t.findLinks(), t.findPointers(ctx, d.env))
}

func (d discovery) findUnits(ctx context.Context) error {
	found, err := d.find(ctx, d.env, evaluating...)
	if err != nil {
		return err
	}
	d.take(found.entries)
	if len(found.faults) > 0 {
		if err := d.readAgain(ctx, found); err != nil {
			return err
		}
	}
	return d.findFiltered(ctx, found.entries)
}

// checkUnitFiles finds the units that have no file to read, or two.
func (t *tree) checkUnitFiles() error {
	var diags diag.List
	for _, name := range t.names() {
		own, native := t.fileOf(name), path.Join(name, unitFile)
		switch {
		case own == "":
			diags.Add(diag.Pos{File: native}, "this link leads to no file", "correct it, or remove it to delete the unit")
		case own != native && isFile(filepath.Join(t.root, native)):
			diags.Add(diag.Pos{File: own}, "`terragrunt apply` takes this file, and `terragrunt run --all` the "+unitFile+" beside it", "remove one of them")
		}
	}
	return diags.Err()
}

// take adds entries, and then drops the files that others only include or read.
func (d discovery) take(entries []*unit) {
	for _, entry := range entries {
		if entry.Type == "unit" {
			entry.uses = d.scanner.scan(entry, d.fileOf(entry.Path))
			d.units[entry.Path] = entry
		}
	}
	var dropped []string
	for _, u := range d.units {
		for _, file := range u.uses.configs {
			other := d.units[d.name(filepath.Dir(file))]
			if other != nil && other != u && d.name(file) == d.fileOf(other.Path) && !d.standsAlone(other, u) {
				dropped = append(dropped, other.Path)
			}
		}
	}
	for _, name := range dropped {
		delete(d.units, name)
	}
}

// standsAlone says whether a folder has something to run, although another unit includes or reads its file.
func (d discovery) standsAlone(u, reader *unit) bool {
	switch {
	case len(codeFiles(filepath.Join(d.root, u.Path))) > 0:
		return true
	case !reader.includes(d.fileOf(u.Path)):
		return u.uses.has("source", "generate")
	case u.Path == "." || within(reader.Path, u.Path):
		// It is a parent, in the older layout.
		return false
	}
	// What is only there to be included leaves the state to another file.
	return u.uses.has("source") && u.uses.has("remote_state")
}

// readAgain evaluates the units with faults alone, and then with their credentials.
func (d discovery) readAgain(ctx context.Context, first listing) error {
	if slices.ContainsFunc(first.faults, func(f fault) bool { return f.place == "" }) {
		d.unreadable = unreadable(first.faults)
		return d.addDropped(ctx)
	}
	suspects := d.suspects(first, d.names())
	if len(suspects) == 0 {
		return nil
	}
	// A file that is no unit may have had the fault, and only when it stands alone.
	suspects, _, err := d.evaluate(ctx, nil, suspects)
	if err != nil || len(suspects) == 0 {
		return err
	}
	var faults []fault
	refusal, err := d.withCredentials(ctx, suspects, func(credentials, units []string) error {
		unread, left, err := d.evaluate(ctx, credentials, units)
		// In an earlier commit, any file may be what has mended it.
		for _, name := range unread {
			d.units[name].uses.unknown = true
		}
		faults = append(faults, left...)
		return err
	})
	if len(faults) > 0 {
		d.unreadable = errors.Join(unreadable(faults), refusal)
	}
	return err
}

// evaluate returns those of the units that still have faults.
func (d discovery) evaluate(ctx context.Context, credentials, units []string) (suspects []string, faults []fault, err error) {
	found, err := d.findOnly(ctx, slices.Concat(d.env, credentials), units)
	if err != nil {
		return nil, nil, err
	}
	found.entries = slices.DeleteFunc(found.entries, func(entry *unit) bool { return !slices.Contains(units, entry.Path) })
	d.take(found.entries)
	suspects = d.suspects(found, units)
	if len(suspects) == 0 {
		return nil, nil, nil
	}
	return suspects, found.faults, nil
}

// suspects returns those of the units that a fault touches. A fault that names none of Terragrunt's entries may be anybody's.
func (d discovery) suspects(found listing, units []string) []string {
	return slices.DeleteFunc(slices.Clone(units), func(name string) bool {
		return d.units[name] == nil || !slices.ContainsFunc(found.faults, func(f fault) bool {
			ofNobody := !slices.ContainsFunc(found.entries, f.touches) && d.fileOf(f.place) == "" && d.fileOf(filepath.Dir(f.place)) == ""
			return ofNobody || f.touches(d.units[name])
		})
	})
}

func unreadable(faults []fault) error {
	const mostShown = 10
	var texts []string
	for _, f := range faults {
		if len(texts) < mostShown && !slices.Contains(texts, f.text) {
			texts = append(texts, f.text)
		}
	}
	return diag.Errorf(diag.Pos{}, "correct that; a folder that is not to be run, such as a template for stacks, goes into .terragrunt-excludes",
		"Terragrunt cannot read every unit:\n%s", strings.Join(texts, "\n"))
}

// addDropped adds the units that `find` drops from a cycle, so that an earlier commit's are still known.
func (d discovery) addDropped(ctx context.Context) error {
	found, err := d.find(ctx, d.env)
	d.take(slices.DeleteFunc(found.entries, func(entry *unit) bool { return entry.Type != "unit" || d.units[entry.Path] != nil }))
	return err
}

// withCredentials calls work once for the folders of each identity, since neither `find` nor `stack generate` asks for
// credentials. Folders that cannot authenticate get none, and refusal says why.
func (d discovery) withCredentials(ctx context.Context, folders []string, work func(credentials, folders []string) error) (refusal, err error) {
	served, stop, err := d.project.serve(ctx, d.tree, d.access)
	if err != nil {
		return nil, err
	}
	defer stop()
	socket := strings.TrimPrefix(served[len(served)-1], SocketVariable+"=")
	groups := map[string][]string{}
	for _, folder := range folders {
		var printed bytes.Buffer
		refusal = cmp.Or(refusal, Ask(socket, filepath.Join(d.root, folder), &printed))
		groups[printed.String()] = append(groups[printed.String()], folder)
	}
	for _, printed := range slices.Sorted(maps.Keys(groups)) {
		var given answer
		_ = json.Unmarshal([]byte(printed), &given) // It is empty after a refusal.
		if err := work(given.variables(), groups[printed]); err != nil {
			return refusal, err
		}
	}
	return refusal, nil
}

// findFiltered notes what is left out by Terragrunt's filter and exclude files.
func (d discovery) findFiltered(ctx context.Context, listed []*unit) error {
	hasFilters := isFile(d.root+"/.terragrunt-filters") || isFile(d.root+"/.terragrunt-excludes") ||
		slices.ContainsFunc(d.env, func(pair string) bool { return strings.HasPrefix(pair, "TG_FILTERS_FILE=") })
	if !hasFilters {
		return nil
	}
	// Each of the two files is read from the folder in which Terragrunt runs, so this one runs above the checkout.
	above := &tree{commit: d.commit, top: d.top, root: filepath.Dir(d.top)}
	all, err := above.find(ctx, d.env, "--no-filters-file")
	if err != nil {
		return err
	}
	known := map[string]bool{}
	for _, entry := range listed {
		known[entry.Path] = true
	}
	var templates []string
	for _, entry := range all.entries {
		dir := filepath.Join(above.root, entry.Path)
		switch name := d.name(dir); {
		case entry.Type == "stack" && within(dir, d.root):
			templates = append(templates, d.scanner.templatesOf(filepath.Join(dir, stackFile))...)
			if !known[name] && !isDir(filepath.Join(dir, stackFolder)) {
				d.filteredStacks = append(d.filteredStacks, name)
			}
		case within(dir, d.root) && !known[name]:
			d.filteredUnits = append(d.filteredUnits, name)
		}
	}
	// What a stack copies its units from has no state of its own, even while no stack does.
	d.filteredUnits = slices.DeleteFunc(d.filteredUnits, func(name string) bool {
		dir := filepath.Join(d.root, name)
		lacksValues := d.scanner.parse(filepath.Join(d.root, d.fileOf(name))).needsValues && !isFile(filepath.Join(dir, valuesFile))
		return lacksValues || slices.Contains(templates, dir)
	})
	return nil
}

// checkEnvironment refuses what would narrow a run without terrace's knowing, or mix up its units.
func checkEnvironment(env []string) error {
	var diags diag.List
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		narrows := name == "TG_FILTER" || name == "TG_FILTER_AFFECTED" || strings.HasPrefix(name, "TG_QUEUE_INCLUDE_") && name != "TG_QUEUE_INCLUDE_EXTERNAL" || strings.HasPrefix(name, "TG_QUEUE_EXCLUDE")
		switch {
		case narrows && value != "":
			diags.Add(diag.Pos{}, fmt.Sprintf("$%s is set, and the changes of the units that it leaves out would be lost", name),
				"unset it, and give --filter or list those units in .terragrunt-excludes")
		case name == "TF_DATA_DIR" && filepath.IsAbs(value):
			diags.Add(diag.Pos{}, "$TF_DATA_DIR is an absolute path, so one unit could take another's backend", "give a relative one, or set it in each unit's extra_arguments")
		}
	}
	return diags.Err()
}
