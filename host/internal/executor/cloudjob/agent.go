package cloudjob

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/model/placement"
	"github.com/terrace-iac/terrace/host/internal/tools"
	"github.com/terrace-iac/terrace/sdk"
)

// Kit is the programs of the agent jobs: terrace, every plugin of the config,
// and any tool from the PATH that they hand on to the steps' jobs.
type Kit struct {
	// SHA256 is that of the stored list of them.
	SHA256        string
	programs      programs
	providerCache bool
	trustRoot     []byte
	uploads       []program
}

type kitRecord struct {
	Format        int      `json:"format"`
	Programs      programs `json:"programs"`
	ProviderCache bool     `json:"provider_cache"`
	TrustRoot     []byte   `json:"trust_root,omitempty"`
}

// NewKit finds the programs, and uploads none. version is agent_version. If no
// terrace of that version is to be had, the worker's takes its place, with a warning.
func (r *Runner) NewKit(ctx context.Context, version config.Text, fromPath []tools.Choice, warn func(string)) (*Kit, error) {
	worker, err := r.env.Plugins.ShipWorker(ctx, r.platform())
	if err != nil {
		return nil, err
	}
	agent := worker
	if version.Value != "" && version.Value != "latest" {
		agent, err = r.env.Plugins.ShipTerrace(ctx, version.Value, r.platform())
		if errors.Is(err, sdk.ErrNotFound) {
			agent = worker
			warn(fmt.Sprintf("%s: agent_version %s is no terrace that is to be had here, so the agent jobs run terrace %s. If it is a version of the Infralib agent, remove the key",
				version.Pos, version.Value, worker.Version))
		} else if err != nil {
			return nil, err
		}
	}
	kit := &Kit{providerCache: r.ProviderCache}
	if kit.programs, err = r.gather(ctx, agent, r.env.PluginNames()...); err != nil {
		return nil, err
	}
	if kit.programs.Tools, err = r.copiesOf(fromPath...); err != nil {
		return nil, err
	}
	if kit.trustRoot, err = r.env.TrustRoot(); err != nil {
		return nil, err
	}
	list, err := json.Marshal(kitRecord{format, kit.programs, kit.providerCache, kit.trustRoot})
	kit.SHA256 = digest(list)
	listed := program{Name: "the list of the agent's programs", SHA256: kit.SHA256, open: func(context.Context) (io.ReadCloser, error) {
		return io.NopCloser(bytes.NewReader(list)), nil
	}}
	// The agent cannot fetch a pinned worker from this machine, so it has to find it in the bucket.
	kit.uploads = append(kit.programs.all(), programOf(worker), listed)
	return kit, err
}

// StoredKit reads a kit that UploadKit stored.
func (r *Runner) StoredKit(ctx context.Context, sum string) (*Kit, error) {
	record, err := readVerified[kitRecord](ctx, r.env.Ledger.Program(sum), sum)
	if err == nil && (record.Programs.Terrace.SHA256 == "" || record.Programs.Backend.SHA256 == "") {
		err = errors.New("it lacks terrace or the backend's plugin")
	}
	if err != nil {
		return nil, fmt.Errorf("the list of the agent's programs: %w\n`terrace bootstrap --config FILE` stores it anew", err)
	}
	return &Kit{SHA256: sum, programs: record.Programs, providerCache: record.ProviderCache, trustRoot: record.TrustRoot}, nil
}

// UploadKit stores what the bucket lacks of a new kit.
func (r *Runner) UploadKit(ctx context.Context, kit *Kit) error { return r.upload(ctx, kit.uploads) }

// AgentJob returns the job that runs a terrace command on the stored config.
func (r *Runner) AgentJob(kit *Kit, network *placement.Network, command ...string) sdk.Job {
	if !kit.providerCache {
		command = append(slices.Clone(command), "--terraform-cache=false")
	}
	job := r.launch(placement.Placement{Network: network}.Job(), kit.programs, slices.Concat([]string{"agent", kit.SHA256, "--"}, command)...)
	job.Timeout = DefaultLimit + killGrace
	return job
}

// StartAgent runs a command, with its arguments, in the agent job that has the kit. It returns the job's URL.
func StartAgent(ctx context.Context, env *environment.Environment, sum string, command []string) (string, error) {
	r := NewRunner(env, Options{})
	kit, err := r.StoredKit(ctx, sum)
	if err != nil {
		return "", err
	}
	name := "run"
	if command[0] == "update" {
		name = command[0]
	}
	url, err := env.Backend.(sdk.Agent).StartAgent(ctx, name, r.AgentJob(kit, nil, command...).Args)
	if err != nil {
		return "", fmt.Errorf("start the agent job: %w", err)
	}
	return cmp.Or(url, "the job for "+name), nil
}

// InstallKit makes an agent job ready to run its command.
func InstallKit(ctx context.Context, env *environment.Environment, sum string) error {
	kit, err := NewRunner(env, Options{}).StoredKit(ctx, sum)
	if err != nil {
		return err
	}
	if err := env.SetTrustRoot(kit.trustRoot); err != nil {
		return err
	}
	return install(ctx, env, kit.programs)
}
