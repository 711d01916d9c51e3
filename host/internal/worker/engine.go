package worker

import (
	"context"

	"github.com/terrace-iac/terrace/host/internal/plan"
	"github.com/terrace-iac/terrace/sdk"
)

// engine runs a step through a plugin.
type engine struct {
	job    *Job
	folder *folder
	step   sdk.Step
	saved  sdk.Plan
}

func (e *engine) plan(ctx context.Context, options PlanOptions) (*plan.Plan, error) {
	b := e.job.Bundle
	e.saved = sdk.Plan{}
	e.step = sdk.Step{
		Prefix: b.Prefix, Name: b.Step, Dir: e.folder.dir,
		Modules: map[string]string{}, Settings: b.Settings, Destroy: options.Destroy,
	}
	for name, module := range e.folder.record.Modules {
		e.step.Modules[name] = e.folder.path(module.Placed)
	}
	log := e.job.Secrets.Writer(e.job.Log)
	defer log.Close()
	planned, err := e.job.Engine.Plan(ctx, e.step, log)
	if err != nil {
		return nil, maskError(err, e.job.Secrets)
	}
	result, err := plan.FromEngine(planned, e.job.Secrets)
	if err != nil {
		return nil, err
	}
	e.saved = planned
	return result, nil
}

func (e *engine) apply(ctx context.Context) (plan.Outputs, error) {
	outputs := plan.Outputs{}
	if len(e.saved.Changes) == 0 {
		return outputs, nil
	}
	log := e.job.Secrets.Writer(e.job.Log)
	defer log.Close()
	applied, err := e.job.Engine.Apply(ctx, e.step, e.saved, log)
	if err != nil {
		return nil, maskError(err, e.job.Secrets)
	}
	for name, output := range applied {
		outputs[name] = plan.Output{Sensitive: output.Sensitive, Value: output.Value}
	}
	outputs.AddSecrets(e.job.Secrets)
	return outputs, nil
}
