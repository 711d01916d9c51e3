package rollout

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/config/render"
	"github.com/terrace-iac/terrace/host/internal/executor/cloudjob"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/placement"
	"github.com/terrace-iac/terrace/sdk"
)

// agentPlan is what the config says of the agent jobs.
type agentPlan struct {
	cron    string
	network *placement.Network
	// kit is nil if the command leaves the agent alone.
	kit *cloudjob.AgentBinaries
}

// Bootstrap stores the config, and sets up the jobs that run terrace in the
// cloud in place of the Infralib agent's. With start it then starts a run there.
func (r *Rollout) Bootstrap(ctx context.Context, start bool) (*event.Summary, error) {
	return r.perform(ctx, func(ctx context.Context) error {
		if err := r.checkBootstrap(ctx); err != nil {
			return err
		}
		spec, agent := r.agentSpec(true), r.env.Backend.(sdk.Agent)
		if r.DryRun {
			if err := r.prepareBackend(ctx); err != nil {
				return err
			}
			return agent.SetAgent(ctx, spec, r.setup())
		}
		// A dry run finds what would refuse the take-over, before the config is replaced.
		if err := agent.SetAgent(ctx, spec, sdk.Setup{DryRun: true}); err != nil {
			return err
		}
		if err := r.announceBucket(ctx); err != nil {
			return err
		}
		if err := r.prepareAndLock(ctx); err != nil {
			return err
		}
		if err := r.install(ctx, true); err != nil || !start {
			return err
		}
		r.afterwards = func(ctx context.Context) error {
			url, err := cloudjob.StartAgent(ctx, r.env, r.agent.kit.SHA256, []string{"run"})
			if r.summary.Job = url; err == nil {
				r.bus.Notice("Started `terrace run` in the cloud: " + url)
			}
			return err
		}
		return nil
	})
}

func (r *Rollout) checkBootstrap(ctx context.Context) error {
	if !r.env.Description.Can(sdk.CanRunAgent) {
		return fmt.Errorf("the %s backend cannot run terrace in the cloud, so there is nothing to bootstrap; `terrace run` sets the environment up", r.env.Cloud)
	}
	if err := r.localSources().Err(); err != nil {
		return err
	}
	if err := r.survey(ctx); err != nil {
		return err
	}
	if _, err := r.rehearse(ctx, r.schedule.Current()); err != nil {
		return err
	}
	return r.planAgent(ctx, true)
}

func (r *Rollout) localSources() (diags diag.List) {
	for _, source := range r.env.Config.Sources {
		if source.Local() {
			diags.Add(source.URL.Pos, "the agent jobs cannot read "+source.URL.Value+", which is a folder on this machine", "put these modules in a repository")
		}
	}
	return diags
}

// planAgent checks the agent's settings, and finds its programs. Only
// bootstrap creates the agent. Later commands in the cloud keep it in step with
// the config, and one that uploads a config hands on its own terrace and plugins.
func (r *Rollout) planAgent(ctx context.Context, bootstrap bool) (err error) {
	cfg, parameter := r.env.Config, r.env.Facts(ctx).Parameter
	cron, diags := r.env.Cron(ctx, parameter)
	r.warn(diags.Warnings())
	if r.agent.cron = cron; diags.Err() != nil || !r.InJobs || !r.env.Description.Can(sdk.CanRunAgent) {
		return diags.Err()
	}
	installed, err := r.env.Ledger.Installation(ctx)
	if err != nil || installed.Agent == "" && !bootstrap {
		if err == nil && cron != "" {
			r.bus.Warn(fmt.Sprintf("%s: there is no schedule until `terrace bootstrap` has created the agent jobs", cfg.Agent.Cron.Pos))
		}
		return err
	}
	if r.agent.network, err = render.AgentNetwork(cfg, parameter); err != nil {
		return err
	}
	if cfg.Tree.Path == "" && !bootstrap {
		r.agent.kit, err = r.jobs.StoredAgentBinaries(ctx, installed.Agent)
		return err
	}
	for _, mistake := range r.localSources() {
		r.bus.Warn(mistake.String())
	}
	version := cfg.Agent.Version
	if version.Value, err = render.Text(cfg, version, parameter); err != nil {
		return err
	}
	fromPath, err := r.agentTools(ctx)
	if err != nil {
		return err
	}
	r.agent.kit, err = r.jobs.NewAgentBinaries(ctx, version, fromPath, r.bus.Warn)
	return err
}

func (r *Rollout) agentSpec(takeOver bool) sdk.AgentSpec {
	return sdk.AgentSpec{
		Run: r.jobs.AgentJob(r.agent.kit, r.agent.network, "run"), Update: r.jobs.AgentJob(r.agent.kit, r.agent.network, "update"),
		Cron: r.agent.cron, TakeOver: takeOver,
	}
}

// install stores the config, and brings the encryption and the agent in line with it.
func (r *Rollout) install(ctx context.Context, takeOver bool) error {
	if r.agent.kit != nil {
		if err := r.jobs.UploadAgentBinaries(ctx, r.agent.kit); err != nil {
			return err
		}
	}
	if err := r.encrypt(ctx); err != nil {
		return err
	}
	if err := r.saveInheritedConfigs(ctx); err != nil {
		return err
	}
	if err := r.storeConfig(ctx); err != nil || r.agent.kit == nil {
		return err
	}
	if err := r.env.Backend.(sdk.Agent).SetAgent(ctx, r.agentSpec(takeOver), r.setup()); errors.Is(err, sdk.ErrConflict) && !takeOver {
		return fmt.Errorf("%w\n`terrace bootstrap %s` replaces them", err, r.Target)
	} else if err != nil {
		return fmt.Errorf("set up the agent jobs: %w", err)
	}
	return r.writer.UpdateInstallation(ctx, func(next *ledger.Installation) { next.Agent = r.agent.kit.SHA256 })
}

func (r *Rollout) storeConfig(ctx context.Context) error {
	tree := r.env.Config.Tree
	if tree.Path == "" {
		return nil
	}
	removed, err := r.writer.SaveConfig(ctx, tree)
	if err != nil {
		return fmt.Errorf("upload the config: %w", err)
	}
	if slices.Contains(removed, config.LockFile) {
		r.bus.Warn("the environment's plugins are no longer pinned, because this config has no " + config.LockFile + "; `terrace plugin lock` writes one")
	}
	return nil
}
