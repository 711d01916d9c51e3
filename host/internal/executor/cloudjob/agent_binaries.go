package cloudjob

import (
	"context"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/plugin"
	"github.com/terrace-iac/terrace/sdk"
)

// program is an executable in the bucket.
type program struct {
	Name    string `json:"name"`
	Version string `json:"version,omitempty"`
	SHA256  string `json:"sha256"`
	// open is set on the host that uploads it.
	open func(context.Context) (io.ReadCloser, error)
}

func programOf(shipment plugin.Shipment) program {
	return program{Name: shipment.File, Version: shipment.Version, SHA256: shipment.SHA256, open: shipment.Open}
}

// programs are all that one job runs, but for managed tools.
type programs struct {
	Terrace program   `json:"terrace"`
	Backend program   `json:"backend"`
	Plugins []program `json:"plugins,omitempty"`
	// Tools are copies from the host's PATH.
	Tools []program `json:"tools,omitempty"`
}

// launched returns those that the cloud's own means have to fetch.
func (p programs) launched() []program { return []program{p.Terrace, p.Backend} }

// installed returns those that terrace fetches in the job.
func (p programs) installed() []program { return slices.Concat(p.Plugins, p.Tools) }

func (p programs) all() []program { return slices.Concat(p.launched(), p.installed()) }

// Check finds terrace and the plugins that steps of these types need, and uploads none.
func (r *Runner) Check(ctx context.Context, stepTypes []string) error {
	for _, stepType := range stepTypes {
		if _, err := r.programsFor(ctx, stepType); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) programsFor(ctx context.Context, stepType string) (programs, error) {
	return r.programs.Get(stepType, func() (programs, error) {
		worker, err := r.env.Plugins.Installs.ShipWorker(ctx, r.platform())
		if err != nil {
			return programs{}, err
		}
		if units := r.env.Units(); units != nil && units.Store.Plugin() != "" {
			return r.gather(ctx, worker, units.Store.Plugin())
		}
		if config.RunsTool(stepType) {
			return r.gather(ctx, worker)
		}
		return r.gather(ctx, worker, plugin.ForStepType(stepType))
	})
}

func (r *Runner) platform() string { return r.env.Description.JobPlatform }

// gather adds the backend's plugin and further plugins to a terrace.
func (r *Runner) gather(ctx context.Context, terrace plugin.Shipment, plugins ...string) (programs, error) {
	backend, err := r.env.Plugins.Ship(ctx, r.env.Cloud, r.platform())
	if err != nil {
		return programs{}, err
	}
	gathered := programs{Terrace: programOf(terrace), Backend: programOf(backend)}
	for _, name := range plugins {
		shipment, err := r.env.Plugins.Ship(ctx, name, r.platform())
		if err != nil {
			return programs{}, err
		}
		if !slices.ContainsFunc(gathered.all(), func(p program) bool { return p.Name == shipment.File }) {
			gathered.Plugins = append(gathered.Plugins, programOf(shipment))
		}
	}
	return gathered, nil
}

// upload stores each program that the bucket lacks.
func (r *Runner) upload(ctx context.Context, programs []program) error {
	var group errgroup.Group
	for _, p := range programs {
		group.Go(func() error {
			_, err := r.uploaded.Get(p.SHA256, func() (struct{}, error) { return struct{}{}, r.uploadOne(ctx, p) })
			return err
		})
	}
	return group.Wait()
}

func (r *Runner) uploadOne(ctx context.Context, p program) error {
	stored := r.env.Ledger.Program(p.SHA256)
	found, err := stored.Exists(ctx)
	if err != nil {
		return err
	}
	if found {
		return nil
	}
	content, err := p.open(ctx)
	if err != nil {
		return err
	}
	defer content.Close()
	r.Notice("Uploading " + p.Name + " for the jobs.")
	return stored.Upload(ctx, content)
}

// launch completes a backend's job with what starts `terrace job`.
func (r *Runner) launch(job sdk.Job, programs programs, args ...string) sdk.Job {
	for _, p := range programs.launched() {
		job.Programs = append(job.Programs, sdk.Program{Name: p.Name, Key: r.env.Ledger.Program(p.SHA256).Key, SHA256: p.SHA256})
	}
	job.Args = slices.Concat([]string{"job", args[0], "--cloud", r.env.Cloud, "--prefix", r.env.Prefix}, args[1:])
	return job
}
