package notify

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/sdk"
)

// Somebody is watching a sample, so it gets less patience than an event.
const (
	sampleAttempts = 3
	sampleLimit    = 45 * time.Second
)

// Outcome is what became of one notifier's sample.
type Outcome struct {
	Name      string `json:"name"`
	Plugin    string `json:"plugin"`
	Delivered bool   `json:"delivered"`
	Error     string `json:"error,omitempty"`
}

// Sample sends one message through each entry, whatever its message types.
func Sample(ctx context.Context, env *environment.Environment, entries []*config.Notification) []Outcome {
	outcomes := make([]Outcome, len(entries))
	var group sync.WaitGroup
	for i, entry := range entries {
		group.Go(func() {
			outcomes[i] = Outcome{Name: entry.Name, Plugin: entry.Plugin.Value, Delivered: true}
			if err := sample(ctx, env, entry); err != nil {
				outcomes[i].Delivered, outcomes[i].Error = false, env.Secrets.String(err.Error())
			}
		})
	}
	group.Wait()
	return outcomes
}

func sample(ctx context.Context, env *environment.Environment, entry *config.Notification) error {
	c, err := open(ctx, env, entry, env.Facts(ctx).Parameter)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, sampleLimit)
	defer cancel()
	err = c.send(ctx, sdk.Notification{
		RunID: uuid.NewString(), Time: time.Now().UTC(), Type: typeTest, Command: "notify test",
		Prefix: env.Prefix, Cloud: env.Cloud, Account: env.Identity.Account, Region: env.Identity.Region,
		Text: lines(fmt.Sprintf("this is a test of the notifier %s on %s", entry.Name, env.Prefix), "Nothing was rolled out, and nothing needs to be done."),
	}, sampleAttempts)
	if errors.Is(err, errOutOfTime) {
		return fmt.Errorf("there was no answer within %s", sampleLimit)
	}
	return err
}
