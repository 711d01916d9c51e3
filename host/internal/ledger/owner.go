package ledger

import (
	"context"

	"github.com/terrace-iac/terrace/host/internal/base/identity"
	"github.com/terrace-iac/terrace/sdk"
)

const ownerKey = "terrace/owner.json"

// Owner says whose a bucket is. Its name holds only the start of a prefix, and nothing of a project.
type Owner struct {
	header
	// Prefix is the whole one, before it was cut. It is empty until a command has known it.
	Prefix string `json:"prefix,omitempty"`
	// Project is set for a bucket of units.
	Project *identity.Project `json:"project,omitempty"`
}

// Owner returns the zero value if none is recorded.
func (l *Ledger) Owner(ctx context.Context) (Owner, error) {
	owner, _, err := readRecord[Owner](ctx, l, ownerKey)
	owner.header = header{}
	return owner, err
}

// SaveOwner replaces the owner.
func (w *Writer) SaveOwner(ctx context.Context, owner Owner) error {
	owner.header = current
	_, err := writeRecord(ctx, w.Ledger, ownerKey, owner, sdk.Condition{})
	return err
}
