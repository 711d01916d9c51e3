package render

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
	"github.com/terrace-iac/terrace/host/internal/model/placement"
	"github.com/terrace-iac/terrace/sdk"
)

const clusterKey = "kubernetes_cluster_name"

// Place resolves where a step runs, with the backend's defaults. Unless it
// runs as a job, only its cluster matters. The errors are those of Step.
func Place(in Input, facts Facts, asJob bool) (placement.Placement, error) {
	r := newRenderer(in, remember(facts))
	placed := r.place(asJob)
	return placed, r.err()
}

// PlaceUnit says where a unit's job runs.
func PlaceUnit(cfg *config.Config, parameter func(string) (sdk.Parameter, error)) (placed placement.Placement, err error) {
	r := newRenderer(Input{Config: cfg, Step: &config.Step{}}, remember(Facts{Parameter: parameter}))
	placed.Image, placed.ImageVersion = r.image()
	return placed, r.err()
}

// AgentNetwork resolves agent_vpc, and returns nil if it is not attached.
func AgentNetwork(cfg *config.Config, parameter func(string) (sdk.Parameter, error)) (*placement.Network, error) {
	r := newRenderer(Input{Config: cfg}, remember(Facts{Parameter: parameter}))
	network := r.network(tags.OutsideSteps, "agent_vpc", cfg.Agent.VPC)
	return network, r.err()
}

// placementNeeds are optional, since a step that runs here needs no network.
func placementNeeds(in Input) map[string]Need {
	r := newRenderer(in, nil)
	r.place(in.Backend.Can(sdk.CanRunJobs))
	for step, need := range r.needs {
		need.Optional = true
		r.needs[step] = need
	}
	return r.needs
}

func (r *renderer) place(asJob bool) (placed placement.Placement) {
	cluster := config.Text{Pos: r.Step.Pos}
	if written := r.Step.Settings.Value.Get(clusterKey); written.Scalar() {
		cluster = config.Text{Value: written.Text, Pos: written.Pos}
	}
	if r.Backend.Can(sdk.CanReachClusters) && (cluster.Value != "" || r.Step.Type.Value == config.TypeArgoCD) {
		placed.Cluster = r.setting(tags.InStep, clusterKey, cluster)
		if cluster.Value+r.Backend.StepDefaults[clusterKey] == "" {
			r.diagnostics.Add(r.Step.Pos, "step "+r.Step.Name+" names no cluster", "set "+clusterKey)
		}
	}
	if asJob {
		placed.Image, placed.ImageVersion = r.image()
		placed.Network = r.network(tags.InStep, "vpc", r.Step.VPC)
	}
	return placed
}

func (r *renderer) image() (source, tag string) {
	own, shared := r.Step.Image, r.Config.Image
	source = cmp.Or(r.setting(tags.InStep, "base_image_source", own.Source), r.setting(tags.OutsideSteps, "base_image_source", shared.Source))
	tag = cmp.Or(r.setting(tags.InStep, "base_image_version", own.Version), r.setting(tags.OutsideSteps, "base_image_version", shared.Version))
	switch whole := strings.ContainsAny(source[strings.LastIndex(source, "/")+1:], ":@"); {
	case whole:
		return source, ""
	case tag == "stable", tag == "" && source != "":
		return source, r.newestVersion()
	}
	return source, tag
}

// newestVersion is the tag under which a module library publishes the image for its modules.
func (r *renderer) newestVersion() string {
	var releases []*version.Version
	for _, module := range r.Step.Modules {
		if parsed, err := version.NewSemver(r.Versions[module]); err == nil && !module.External() {
			releases = append(releases, parsed)
		}
	}
	if len(releases) == 0 {
		return "latest"
	}
	return slices.MaxFunc(releases, (*version.Version).Compare).Original()
}

func (r *renderer) network(place tags.Place, key string, vpc config.VPC) *placement.Network {
	if !vpc.Attach {
		return nil
	}
	text := func(name string, written config.Text) (string, diag.Pos) {
		written.Pos = cmp.Or(written.Pos, vpc.Pos)
		return r.setting(place, key+"."+name, written), written.Pos
	}
	list := func(name string, written config.Text) []string {
		resolved, pos := text(name, written)
		items, mistakes := placement.ParseList(key+"."+name, resolved, pos)
		r.report(mistakes)
		return items
	}
	id, _ := text("id", vpc.ID)
	return &placement.Network{ID: id, Subnets: list("subnet_ids", vpc.Subnets), SecurityGroups: list("security_group_ids", vpc.SecurityGroups)}
}

// setting resolves a key, or else the backend's default for it.
func (r *renderer) setting(place tags.Place, key string, written config.Text) string {
	text := cmp.Or(written.Value, r.Backend.StepDefaults[key])
	if text == "" {
		return ""
	}
	known, missing := len(r.diagnostics), len(r.missing.Mistakes)
	resolved := r.resolve(scope{place: place}, config.Text{Value: text, Pos: written.Pos}.Scalar())
	if resolved.Holds(value.Expression) {
		r.diagnostics.Add(written.Pos, key+" reads an output of its own step, which cannot exist before the step runs", "move that module to an earlier step")
	}
	if written.Value == "" {
		for _, found := range []diag.List{r.diagnostics[known:], r.missing.Mistakes[missing:]} {
			for i := range found {
				found[i].Pos, found[i].Message = written.Pos, "the default of "+key+": "+found[i].Message
				found[i].Fix = "set " + key + " on step " + r.Step.Name + ", or " + cmp.Or(found[i].Fix, "add what it reads")
			}
		}
	}
	if !resolved.Scalar() {
		return ""
	}
	return strings.TrimSpace(resolved.Text)
}
