package doctor

import (
	"context"

	"github.com/terrace-iac/terrace/host/internal/publish/destination"
)

func (v *examination) checkDestinations(ctx context.Context) {
	for _, entry := range v.env.Config.Destinations {
		if !v.usable[entry.Plugin.Value] {
			v.note(destinationCheck, entry.Name, Skipped, "its plugin cannot start")
		} else if _, err := destination.Reach(ctx, v.env, entry, v.parameter(ctx)); err != nil {
			v.fail(destinationCheck, entry.Name, err, "check the destination's url and login, and that this machine can reach it")
		} else {
			v.note(destinationCheck, entry.Name, OK, "can be written")
		}
	}
}
