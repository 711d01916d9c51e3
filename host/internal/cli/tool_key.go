package cli

import (
	"context"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/tools"
	"github.com/terrace-iac/terrace/host/internal/ui/view"
)

type toolKeys struct {
	Format       int        `json:"format"`
	Kind         tools.Kind `json:"kind"`
	Fingerprints []string   `json:"fingerprints"`
	Pinned       bool       `json:"pinned"`
	// Origin is empty until the pinned key is fetched.
	Origin string `json:"origin,omitempty"`
}

func toolKeyCommand() *command {
	return &command{
		name: "key", args: "NAME [FILE]", summary: "show or replace the keys that must have signed a tool's releases",
		details:  "FILE holds armored OpenPGP public keys. They replace the publisher's pinned key in this environment.",
		examples: []string{"terrace tool key terraform", "terrace tool key opentofu ours.asc"},
		flags:    onEnvironment(flag{name: "clear", kind: switchFlag, usage: "go back to the pinned key, and fetch it anew"}, bucketDelayFlag, jsonFlag),
		backend:  true,
		run: func(ctx context.Context, c *invocation) error {
			kind, err := tools.ParseKind(c.args[0], diag.Pos{})
			if err != nil {
				return err
			}
			if c.on("clear") && len(c.args) > 1 {
				return diag.Errorf(diag.Pos{}, "leave one out", "FILE and --clear exclude each other")
			}
			return c.withTools(ctx, func(_ *environment.Environment, store *tools.Store) error { return toolKey(ctx, c, store, kind) })
		},
	}
}

func toolKey(ctx context.Context, c *invocation, store *tools.Store, kind tools.Kind) (err error) {
	if c.on("clear") {
		err = store.ClearKeys(ctx, kind)
	} else if len(c.args) > 1 {
		err = store.ReplaceKeys(ctx, kind, c.args[1])
	}
	if err != nil {
		return err
	}
	ring, _, err := store.Storage.Keyring(ctx, kind)
	if err != nil {
		return err
	}
	return show(c, toolKeys{event.Format, kind, ring.Fingerprints(kind), !ring.Replaced, ring.Origin}, func(s view.Screen, keys toolKeys) {
		note := "from " + keys.Origin
		if keys.Pinned {
			note = "the publisher's, pinned in terrace"
		}
		for _, fingerprint := range keys.Fingerprints {
			s.Line(view.Plain, "%s trusts %s (%s)", keys.Kind, fingerprint, note)
		}
	})
}
