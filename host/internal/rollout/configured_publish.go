package rollout

import (
	"context"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/publish/destination"
)

// offer hands the rendered files to the destinations.
func (c *configured) offer(ctx context.Context, stage destination.Stage) {
	if stage == destination.Apply {
		defer c.describeApplied(ctx)
	}
	if c.Destinations == nil {
		return
	}
	files, err := c.publicFiles(ctx)
	if err != nil {
		c.warnOfStep(fmt.Sprintf("its files do not reach the destinations: %v", err))
		return
	}
	c.Destinations.Publish(ctx, stage, c.name(), files)
}

func (c *configured) publicFiles(ctx context.Context) (bundle.Files, error) {
	rendered, err := c.ownRendering(ctx)
	if err != nil {
		return nil, err
	}
	files, err := rendered.WithoutSensitive(c.env.Facts(ctx))
	if err != nil {
		return nil, err
	}
	return c.env.StepFiles(ctx, c.step.Config, files)
}

// describeApplied completes the result with what only notifiers ask for.
func (c *configured) describeApplied(ctx context.Context) {
	c.result.AppliedAt = c.records.State.Step(c.name()).AppliedAt
	if len(c.env.Config.Notifications) == 0 {
		return
	}
	metadata, diags := c.step.Metadata(c.env.Facts(ctx))
	c.warn(diags.Warnings())
	// Events that were published share the old slice.
	c.result.Modules = slices.Clone(c.result.Modules)
	for i, module := range c.result.Modules {
		c.result.Modules[i].Metadata = metadata[module.Name]
	}
}

// advanceVersions puts the step's versions in state.yaml, for its next save.
func (c *configured) advanceVersions(applied bool) {
	entry := ledger.StepState{Name: c.name(), AppliedAt: c.records.State.Step(c.name()).AppliedAt}
	if applied || entry.AppliedAt.IsZero() {
		entry.AppliedAt = time.Now().UTC()
	}
	for _, module := range c.step.Modules {
		state := ledger.ModuleState{Name: module.Name, Version: module.Pin.Version, AppliedVersion: module.Pin.Version, Source: withoutLogin(module.URL)}
		if module.Config.External() {
			state.Source, state.Type = module.Config.Source.Value, ledger.ExternalType
		}
		entry.Modules = append(entry.Modules, state)
	}
	c.records.State.Set(entry)
}

func (c *configured) publishFiles(ctx context.Context) error {
	rendered, err := c.ownRendering(ctx)
	if err != nil {
		return err
	}
	files, err := c.env.StepFiles(ctx, c.step.Config, rendered.Files)
	if err != nil {
		return err
	}
	return c.writer.PublishFiles(ctx, c.name(), files)
}

// recordSkip brings the published files up to the last release that the step skipped.
func (c *configured) recordSkip(ctx context.Context) error {
	if err := c.publishFiles(ctx); err != nil {
		return err
	}
	return c.recordOutcome(ctx, event.Skipped)
}

// withoutLogin drops a URL's user, which may be a token. SSH needs its user, and takes no token.
func withoutLogin(address string) string {
	parsed, err := url.Parse(address)
	if err != nil || parsed.User == nil || parsed.Scheme == "ssh" {
		return address
	}
	parsed.User = nil
	return parsed.String()
}
