package rollout

import (
	"context"
	"fmt"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/frontend/steps/release"
	"github.com/terrace-iac/terrace/host/internal/ops/inspect"
)

// mostNamed bounds a list within a message.
const mostNamed = 10

func someOf(names []string) string {
	if len(names) <= mostNamed {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:mostNamed], ", "), len(names)-mostNamed)
}

// noteUpdate is noteAhead for a command that stays at the versions in use.
func (r *Rollout) noteUpdate(ctx context.Context, current release.Release) {
	if ahead, err := r.schedule.Ahead(r.selected, ""); err == nil {
		r.noteAhead(ctx, current, ahead)
	}
}

// noteAhead warns of the releases that change a module, and that this command has not planned.
func (r *Rollout) noteAhead(ctx context.Context, planned release.Release, ahead []release.Release) {
	if len(ahead) == 0 || ctx.Err() != nil {
		return
	}
	compared, err := inspect.Compare(ctx, r.stack, planned, ahead, r.selected)
	if err != nil {
		r.bus.Warn(fmt.Sprintf("there are releases ahead, and what they change is unknown: %v", err))
		return
	}
	var described []string
	for _, next := range compared {
		var changed []string
		for _, module := range next.Modules {
			changed = append(changed, module.Step+"."+module.Name)
		}
		for _, step := range next.NewProviders {
			changed = append(changed, "the providers of "+step)
		}
		if len(changed) > 0 {
			r.summary.Ahead = append(r.summary.Ahead, next.Version)
			described = append(described, fmt.Sprintf("%s (%s)", next.Version, someOf(changed)))
		}
	}
	if len(described) > 0 {
		r.bus.Warn("an update goes on to changes that are not planned here: " + someOf(described))
	}
}

// noteCeilings names the releases that the config keeps an update from.
func (r *Rollout) noteCeilings() {
	for _, line := range r.schedule.AboveCeilings() {
		r.bus.Notice(line)
	}
}

func (r *Rollout) warnOfRetries() {
	for _, retry := range r.schedule.Retries(r.selected) {
		r.bus.Warn(fmt.Sprintf("%s is partly applied at %s, so the update tries that release again, although skip_versions names it. "+
			"To leave it, run `terrace rollback %[1]s --to %[3]s %[4]s`, and then the same with --end-hold in place of --to",
			retry.Module, retry.Version, retry.Instead, r.Target))
	}
}
