package stack

import (
	"bytes"
	"context"
	"maps"
	"reflect"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config/render"
	"github.com/terrace-iac/terrace/host/internal/model/graph"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// outline is what the steps' files say of them, at any version. Passes whose
// files are all equal share one, so that most releases cost no rendering.
type outline struct {
	graph    *graph.Graph
	reads    map[string][]string
	warnings diag.List
}

// outlineOf returns no graph if there are mistakes.
func (s *Stack) outlineOf(steps []*Step) (*outline, diag.List) {
	if slices.EqualFunc(steps, s.latest, (*Step).sameFiles) && len(steps) > 0 {
		return s.latest[0].outline, s.latest[0].outline.warnings
	}
	o := &outline{reads: map[string][]string{}}
	var nodes []graph.Node
	var diags diag.List
	for _, step := range steps {
		node, reads, found := step.node(s.env.Config.Graph)
		nodes, o.reads[step.Name], diags = append(nodes, node), reads, append(diags, found...)
	}
	ordered, found := graph.New(nodes)
	diags = append(diags, found...)
	if diags.Err() == nil {
		o.graph, o.warnings = ordered, diags
	}
	return o, diags
}

func (s *Step) sameFiles(other *Step) bool {
	return s.Config == other.Config && s.SameProviders(other) && slices.EqualFunc(s.Modules, other.Modules, func(a, b *Module) bool {
		return a.Pin.Source == b.Pin.Source && sameFiles(s.input.Modules[a.Name].Files, other.input.Modules[b.Name].Files)
	})
}

// SameProviders says whether two releases give a step the same provider files.
func (s *Step) SameProviders(other *Step) bool {
	return sameFiles(s.input.Providers, other.input.Providers)
}

func sameFiles(a, b map[string]render.SourceFile) bool {
	return maps.EqualFunc(a, b, func(a, b render.SourceFile) bool { return bytes.Equal(a.Content, b.Content) })
}

// recording returns facts that note which outputs they gave.
func recording(facts render.Facts, given map[string]plan.Outputs) render.Facts {
	outputs := facts.Outputs
	facts.Outputs = func(step string) (plan.Outputs, error) {
		found, err := outputs(step)
		given[step] = found
		return found, err
	}
	return facts
}

// Current says whether the outputs that the step read are still as they were.
// The other facts last as long as a command.
func (r *Rendered) Current(facts render.Facts) bool {
	for step, given := range r.outputs {
		if now, err := facts.Outputs(step); err != nil || !reflect.DeepEqual(now, given) {
			return false
		}
	}
	return true
}

// Repeats says, without rendering, that the step would get the Content that it had at another release.
func (s *Step) Repeats(ctx context.Context, earlier *Rendered, facts render.Facts) bool {
	if s.outline != earlier.step.outline || s.Config != earlier.step.Config || earlier.VersionMatters || !earlier.Current(facts) {
		return false
	}
	for i, module := range s.Modules {
		if fetched, err := s.Fetch(ctx, module); err != nil || fetched.Tree.Digest != earlier.Modules[i].Tree.Digest {
			return false
		}
	}
	return true
}

// RenderLike renders a step that Repeats another, with the outputs that the other read.
func (s *Step) RenderLike(ctx context.Context, earlier *Rendered, facts render.Facts) (*Rendered, error) {
	return s.Render(ctx, earlier.withOutputsRead(facts))
}

// withOutputsRead returns facts that give the outputs as this rendering read them.
func (r *Rendered) withOutputsRead(facts render.Facts) render.Facts {
	current := facts.Outputs
	facts.Outputs = func(step string) (plan.Outputs, error) {
		if given, read := r.outputs[step]; read {
			return given, nil
		}
		return current(step)
	}
	return facts
}
