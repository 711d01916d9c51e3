package stack

import (
	"context"
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/source"
)

// appliedRelease is a release of one source, as a receipt names it.
type appliedRelease struct{ step, url, version string }

// appliedRevisions says what each step's releases pointed to at its last apply.
func appliedRevisions(records *ledger.Records) map[appliedRelease]string {
	revisions := map[appliedRelease]string{}
	for _, name := range records.Names() {
		if receipt := records.Step(name).Receipt; receipt != nil {
			for _, module := range receipt.Modules {
				revisions[appliedRelease{name, module.Source, module.Version}] = module.Revision
			}
		}
	}
	return revisions
}

// movedTag needs no cache, so it also notices one on a fresh machine.
func (s *Step) movedTag(ctx context.Context, module *Module, from *source.Source) (diags diag.List) {
	applied := s.stack.applied[appliedRelease{s.Name, s.stack.env.Secrets.String(module.URL), module.Pin.Version}]
	now, err := from.Revision(ctx, module.Pin.Ref)
	if err != nil || applied == "" || applied == now {
		return nil
	}
	if tags, _ := from.Tags(ctx); slices.Contains(tags, module.Pin.Ref) {
		diags.Warn(from.Config().URL.Pos, fmt.Sprintf("%s of %s has moved: it was applied as %s, and is now %s", module.Pin.Version, module.URL, applied, now),
			"read the plan with care, or name the old revision in the config to stay on it")
	}
	return diags
}

func warningsOf(from *source.Source) (diags diag.List) {
	for _, warning := range from.Warnings() {
		diags.Warn(from.Config().URL.Pos, warning, "")
	}
	return diags
}
