package plugin

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// Listed is one binary in the searched folders.
type Listed struct {
	Name         string   `json:"name"`
	Version      string   `json:"version"`
	Kinds        []string `json:"kinds"`
	Capabilities []string `json:"capabilities"`
	Protocols    []int    `json:"protocols"`
	Path         string   `json:"path"`
	// Chosen marks the one of its name that a run would start.
	Chosen bool `json:"chosen"`
	// Problem says why the binary cannot run, or was not asked about itself.
	Problem string `json:"problem,omitempty"`
}

// List describes every plugin, by name and then in the order of the search.
func (h *Host) List(ctx context.Context) ([]Listed, error) {
	listed := []Listed{}
	for _, name := range h.names() {
		chosen := h.chosenPath(ctx, name)
		for _, dir := range h.searchPath() {
			for _, found := range candidatesIn(dir, name) {
				entry := Listed{Name: name, Version: found.version, Path: found.path, Kinds: []string{}, Capabilities: []string{}, Protocols: []int{}}
				described, err := h.inspectUnlessSuspect(ctx, found)
				if err == nil {
					entry.Version, entry.Protocols = described.Version, append(entry.Protocols, described.Protocols...)
					entry.Kinds, entry.Capabilities = append(entry.Kinds, described.Kinds...), append(entry.Capabilities, described.Capabilities...)
					err = checkProtocols(described.String(), described.Protocols)
				}
				entry.Chosen = found.path == chosen && err == nil
				if err != nil {
					entry.Problem = err.Error()
				}
				listed = append(listed, entry)
			}
		}
	}
	return listed, ctx.Err()
}

// chosenPath is like choose, but fetches nothing.
func (h *Host) chosenPath(ctx context.Context, name string) string {
	if h.pins == nil {
		chosen, _ := h.chooseInstalled(ctx, name)
		return chosen.found.path
	}
	if outcome := h.verifyPinned(name); outcome.Status == StatusOK {
		return outcome.Path
	}
	return ""
}

// inspectUnlessSuspect executes nothing that may be a changed copy of a pinned binary.
func (h *Host) inspectUnlessSuspect(ctx context.Context, found candidate) (binary, error) {
	if pinned, isPinned := h.pins[found.name]; isPinned && (found.version == "" || found.version == pinned.version) {
		if digest, err := FileDigest(found.path); err != nil || digest != pinned.platforms[thisPlatform].sha256 {
			return binary{}, errors.Join(err, errors.New(found.path+" was not executed, because its checksum is not the pinned one"))
		}
	}
	return h.inspect(ctx, found)
}

// Verify checks the pinned plugins against the lock, or without one the
// installed plugins against what was installed. It executes and fetches nothing.
func (h *Host) Verify(needed []string) []Outcome {
	outcomes := []Outcome{}
	if h.pins != nil {
		for _, name := range h.withConstrained(slices.AppendSeq(slices.Clone(needed), maps.Keys(h.pins))) {
			outcomes = append(outcomes, h.verifyPinned(name))
		}
		return outcomes
	}
	for _, name := range h.names() {
		for _, found := range candidatesIn(h.installDir(), name) {
			if found.version == "" || readRecord(found.path).SHA256 == "" {
				continue
			}
			_, err := trustedDigest(found)
			outcomes = append(outcomes, verdict(Outcome{Name: name, Version: found.version, Path: found.path}, err))
		}
	}
	return outcomes
}

func (h *Host) verifyPinned(name string) Outcome {
	outcome := Outcome{Name: name, Version: h.pins[name].version}
	pinned, wanted, err := h.pinFor(name)
	if err != nil {
		return verdict(outcome, err)
	}
	search, err := h.findPinned(name, pinned.version, wanted)
	if search.match != nil {
		outcome.Path = search.match.path
	} else if err == nil {
		outcome.Status = StatusMissing
		outcome.Detail = diag.Errorf(pinned.pos, "terrace plugin install", "no binary of the plugin %s has the pinned checksum", name).Error()
		return outcome
	}
	return verdict(outcome, err)
}

func verdict(outcome Outcome, err error) Outcome {
	outcome.Status = StatusOK
	if err == nil {
		return outcome
	}
	outcome.Status, outcome.Detail = StatusRefused, err.Error()
	if changed, ok := errors.AsType[*changedError](err); ok {
		outcome.Status, outcome.Path = StatusChanged, changed.path
	}
	return outcome
}
