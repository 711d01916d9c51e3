package plugin

import (
	"context"

	"github.com/terrace-iac/terrace/internal/protocol"
	"github.com/terrace-iac/terrace/internal/remote"
	"github.com/terrace-iac/terrace/sdk"
)

// Store returns the store of that name.
func (h *Host) Store(ctx context.Context, name string) (sdk.Store, error) {
	if own := h.options.InProcess[name].Store; own != nil {
		return own, nil
	}
	return dispense(ctx, h, name, protocol.Store, remote.Store)
}
