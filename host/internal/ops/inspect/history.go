package inspect

import (
	"context"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// History is what was done to an environment, from the newest.
type History struct {
	Format  int            `json:"format"`
	Entries []ledger.Entry `json:"entries"`
}

// Lost is the status of a run that never recorded its end.
const Lost event.Status = "lost"

// HistoryOf returns the newest entries, or all for a limit of 0.
func HistoryOf(ctx context.Context, env *environment.Environment, limit int) (*History, error) {
	entries, err := env.Ledger.History(ctx, limit)
	if err != nil {
		return nil, err
	}
	holder, err := env.Ledger.Holder(ctx)
	if err != nil {
		return nil, err
	}
	for i, entry := range entries {
		if entry.Status == event.Running && (holder == nil || holder.Run != entry.ID || holder.Abandoned()) {
			entries[i].Status = Lost
		}
	}
	return &History{Format: event.Format, Entries: append([]ledger.Entry{}, entries...)}, nil
}
