package stack

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/config/render"
	"github.com/terrace-iac/terrace/host/internal/environment"
)

// Check returns what the sources show to be wrong with a config that was never applied.
func Check(ctx context.Context, env *environment.Environment, parameters Parameters) diag.List {
	var diags diag.List
	s, schedule, err := OpenScheduled(ctx, env, parameters, nil)
	diags.Include(diag.Pos{}, err)
	if schedule == nil {
		return diags
	}
	all, found := s.read(ctx, schedule.Current())
	if all != nil {
		found = append(found, checkCharts(all.Steps)...)
	}
	diags.Include(diag.Pos{}, ctx.Err())
	return append(diags, found...)
}

// Preflight reports what would stop these steps whatever other steps output.
func Preflight(ctx context.Context, steps []*Step, inJobs bool) error {
	diags := append(checkCharts(steps), checkModuleFiles(ctx, steps)...)
	for _, step := range steps {
		diags.Include(step.Config.Pos, render.Preflight(step.input, step.stack.env.Facts(ctx), inJobs))
	}
	return cmp.Or(ctx.Err(), diags.Err())
}

// checkModuleFiles reads every module to its end. The sources remember that for the rendering.
func checkModuleFiles(ctx context.Context, steps []*Step) diag.List {
	found := make([]diag.List, len(steps))
	var group errgroup.Group
	group.SetLimit(readersAtOnce)
	for i, step := range steps {
		group.Go(func() error {
			for _, module := range step.Modules {
				fetched, err := step.Fetch(ctx, module)
				if err == nil {
					_, err = fetched.from.Content(ctx, fetched.Revision, fetched.Tree)
				}
				found[i].Include(module.Config.Source.Pos, err)
			}
			return nil
		})
	}
	_ = group.Wait()
	return slices.Concat(found...)
}

// checkCharts refuses those that Argo CD cannot fetch. They can be rendered, but not rolled out.
func checkCharts(steps []*Step) (diags diag.List) {
	for _, step := range steps {
		if step.Config.Type.Value != config.TypeArgoCD {
			continue
		}
		for _, module := range step.Modules {
			entry := step.stack.sources[module.Pin.Source].Config()
			if entry.Local() || strings.HasPrefix(module.URL, "file://") {
				diags.Add(module.Config.Source.Pos, fmt.Sprintf("module %q comes from the folder %s, which Argo CD cannot fetch from inside the cluster", module.Name, module.URL),
					"push the chart to a git repository or an OCI registry, and use that as its source")
			}
			diags = append(diags, checkChartLogin(module, entry)...)
		}
	}
	return diags
}
