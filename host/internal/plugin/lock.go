package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// LockRequest says what to pin.
type LockRequest struct {
	// Names are the plugins that the config uses. Those that it constrains are added.
	Names []string
	// Backend is the one among them that may run jobs.
	Backend string
	// Upgrade picks the newest allowed versions, where a lock otherwise keeps its pins.
	Upgrade bool
	// Platforms are pinned beside this one and those that the lock has already.
	Platforms []string
}

// Lock writes the lock file at path, if every plugin can be pinned.
func (in *Installs) Lock(ctx context.Context, path string, request LockRequest) ([]Outcome, error) {
	for _, platform := range request.Platforms {
		if err := checkPlatform(platform); err != nil {
			return nil, err
		}
	}
	locked, notes := pins{}, map[string][]string{}
	var failures diag.List
	for _, name := range in.withConstrained(request.Names) {
		pinned, noted, err := in.pin(ctx, name, request)
		failures.Include(diag.Pos{}, err)
		if err == nil {
			locked[name], notes[name] = pinned, noted
		}
	}
	if err := cmp.Or(ctx.Err(), failures.Err()); err != nil {
		return nil, err
	}
	if err := in.pinForJobs(ctx, locked, notes, request); err != nil {
		return nil, err
	}
	var outcomes []Outcome
	for _, name := range slices.Sorted(maps.Keys(locked)) {
		old := in.pins[name]
		if name == workerName {
			old = in.worker
		}
		outcomes = append(outcomes, comparePins(name, old, locked[name], notes[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(in.pins)) {
		if _, kept := locked[name]; !kept {
			outcomes = append(outcomes, Outcome{Name: name, Version: in.pins[name].version, Status: StatusRemoved, Detail: "the config no longer uses it"})
		}
	}
	if err := locked.write(path); err != nil {
		return nil, fmt.Errorf("write %s: %w", path, err)
	}
	return outcomes, nil
}

func (in *Installs) pin(ctx context.Context, name string, request LockRequest) (pinned pin, notes []string, err error) {
	old, wasPinned := in.pins[name]
	keepable := wasPinned && in.constraints[name].allows(old.version)
	pinned = pin{version: old.version, platforms: map[string]artifact{}}
	if keepable {
		maps.Copy(pinned.platforms, old.platforms)
	}
	if !keepable || request.Upgrade {
		chosen, err := in.pick(ctx, name, request.Upgrade)
		switch {
		case keepable && (errors.As(err, new(*missingError)) || err == nil && newestFirst(old.version, chosen.Version) < 0):
			// An upgrade never goes back to an older version that happens to be here.
		case err != nil:
			return pin{}, nil, err
		case !keepable || chosen.Version != old.version || chosen.sha256 != old.platforms[thisPlatform].sha256:
			here := artifact{origin: originOf(chosen.found, chosen.sha256), sha256: chosen.sha256}
			if _, rebuilt := old.platforms[thisPlatform]; rebuilt || chosen.Version != old.version {
				clear(pinned.platforms)
			}
			pinned.version, pinned.platforms[thisPlatform] = chosen.Version, here
		}
	}

	required := append([]string{thisPlatform}, request.Platforms...)
	for _, platform := range in.platforms(required) {
		if _, done := pinned.platforms[platform]; done {
			continue
		}
		found, err := in.artifactFor(ctx, name, pinned.version, platform)
		switch {
		case err == nil:
			pinned.platforms[platform] = found
		case slices.Contains(required, platform):
			return pin{}, nil, diag.Errorf(diag.Pos{}, "give a --plugin-index that offers it, or put the binary at "+filepath.Join(in.installDir(), versionedPath(name, pinned.version, platform)),
				"the plugin %s %s cannot be pinned for %s: %v", name, pinned.version, platform, err)
		default:
			notes = append(notes, fmt.Sprintf("not pinned for %s: %v", platform, err))
		}
	}
	return pinned, notes, nil
}

// platforms adds those that the lock has for any plugin.
func (in *Installs) platforms(required []string) []string {
	all := slices.Clone(required)
	for _, pinned := range in.pins {
		all = slices.AppendSeq(all, maps.Keys(pinned.platforms))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// pick takes what a run without a lock would, and turns to the index when
// nothing is installed. An upgrade takes the newest of all folders and the index.
func (in *Installs) pick(ctx context.Context, name string, upgrade bool) (binary, error) {
	dirs := [][]string{in.searchPath()}
	if upgrade {
		dirs = slices.Collect(slices.Chunk(in.searchPath(), 1))
	}
	var best binary
	for _, within := range dirs {
		found, err := in.chooseWithin(ctx, name, within)
		if err != nil && !errors.As(err, new(*missingError)) {
			return binary{}, err
		}
		if err == nil && (best.Version == "" || newestFirst(found.Version, best.Version) < 0) {
			best = found
		}
	}
	if best.Version != "" && !upgrade {
		return best, nil
	}
	offers, err := in.readIndex(ctx, in.rememberedIndex(name))
	if errors.Is(err, errNoIndex) {
		if best.Version == "" {
			return in.chooseInstalled(ctx, name) // For its account of what is missing.
		}
		return best, nil
	}
	if err != nil {
		return binary{}, err
	}
	newest, err := offers.newest(name, in.constraints[name])
	if best.Version != "" && (err != nil || newestFirst(best.Version, newest.Version) <= 0) {
		return best, nil //nolint:nilerr // The index need not offer a plugin that is installed.
	}
	if err != nil {
		return binary{}, err
	}
	best, _, err = in.installRelease(ctx, offers, name, newest.Version)
	return best, err
}

// originOf is where a binary was installed from, or else where it lies.
func originOf(found candidate, digest string) string {
	if from := readRecord(found.path); from.SHA256 == digest {
		return from.Origin
	}
	return found.path
}

// artifactFor finds a version's binary for any platform, without executing it:
// from the index, or else where it would be installed.
func (in *Installs) artifactFor(ctx context.Context, name, version, platform string) (artifact, error) {
	offers, err := in.readIndex(ctx, in.rememberedIndex(name))
	if err == nil {
		stage, stageErr := in.newStage()
		if stageErr != nil {
			return artifact{}, stageErr
		}
		defer stage.remove()
		verified, from, stageErr := stage.stageRelease(ctx, offers, name, version, platform)
		err = stageErr
		if err == nil {
			return artifact{origin: from.Origin, sha256: verified.sha256}, nil
		}
	}
	for _, dir := range in.searchPath() {
		found := candidate{name, version, dir, filepath.Join(dir, versionedPath(name, version, platform))}
		if digest, err := FileDigest(found.path); err == nil {
			return artifact{origin: originOf(found, digest), sha256: digest}, checkPermissions(found)
		}
	}
	return artifact{}, err
}

func comparePins(name string, old, now pin, notes []string) Outcome {
	outcome := Outcome{Name: name, Version: now.version, Status: StatusPinned}
	switch {
	case old.version == "":
	case old.version != now.version:
		notes = append(notes, "was "+old.version)
	case maps.Equal(old.platforms, now.platforms):
		outcome.Status = StatusUnchanged
	case old.platforms[thisPlatform].sha256 != "" && old.platforms[thisPlatform].sha256 != now.platforms[thisPlatform].sha256:
		notes = append(notes, "the same version has a new checksum")
	}
	outcome.Detail = strings.Join(append([]string{strings.Join(slices.Sorted(maps.Keys(now.platforms)), ", ")}, notes...), "; ")
	return outcome
}
