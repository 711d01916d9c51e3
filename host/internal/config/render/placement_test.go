package render

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace-iac/terrace/host/internal/model/placement"
	"github.com/terrace-iac/terrace/sdk"
)

// placed is the input for a step with these keys, on a backend with jobs and clusters.
func placed(t *testing.T, keys, top string) Input {
	in := lastStep(t, "- {name: app, modules: [{name: web, source: x/site}, {name: cdn, source: x/cache}], "+keys+"}\n"+top, nil)
	in.Versions[in.Step.Modules[0]], in.Versions[in.Step.Modules[1]] = "v1.10.0", "v1.9.0"
	in.Backend.Capabilities = []sdk.Capability{sdk.CanRunJobs, sdk.CanReachClusters}
	in.Backend.StepDefaults = map[string]string{
		"vpc.id": "{{ .toutput.network.id }}", "vpc.subnet_ids": "[{{ .toutput.network.subnets }}]", clusterKey: "k-{{ .toutput.network.id }}",
	}
	return in
}

func TestPlace(t *testing.T) {
	usual := &placement.Network{ID: "net-1", Subnets: []string{"a", "b", "c"}}
	for _, c := range []struct {
		keys, top string
		want      placement.Placement
	}{
		{keys: "type: terraform"},
		{keys: "type: terraform, vpc: {id: ignored}"},
		{keys: "type: terraform, vpc: {attach: true}", want: placement.Placement{Network: usual}},
		{keys: "type: argocd-apps", want: placement.Placement{Network: usual, Cluster: "k-net-1"}},
		{keys: "type: argocd-apps, vpc: {attach: false}, kubernetes_cluster_name: own", want: placement.Placement{Cluster: "own"}},
		{
			keys: `type: terraform, vpc: {attach: true, id: v, subnet_ids: "[{{ .output.base.lan.subnets[1] }}]", security_group_ids: "0123, g"}`,
			want: placement.Placement{Network: &placement.Network{ID: "v", Subnets: []string{"b"}, SecurityGroups: []string{"0123", "g"}}},
		},
		{keys: "type: terraform", top: "base_image_source: r:5000/i", want: placement.Placement{Image: "r:5000/i", ImageVersion: "v1.10.0"}},
		{keys: "type: terraform, base_image_version: stable", top: "base_image_version: v1", want: placement.Placement{ImageVersion: "v1.10.0"}},
		{keys: "type: terraform, base_image_source: r/i", top: "base_image_version: v1", want: placement.Placement{Image: "r/i", ImageVersion: "v1"}},
		{keys: `type: terraform, base_image_source: "r/i:7"`, top: "base_image_version: v1", want: placement.Placement{Image: "r/i:7"}},
	} {
		got, err := Place(placed(t, c.keys, c.top), sampleFacts(), true)
		if diff := cmp.Diff(c.want, got); diff != "" || err != nil {
			t.Errorf("%s %s: %v\n%s", c.keys, c.top, err, diff)
		}
	}
}

func TestAStepThatRunsHereNeedsOnlyItsCluster(t *testing.T) {
	got, err := Place(placed(t, `type: argocd-apps, vpc: {id: "{{ .output.data.db.id }}"}`, ""), sampleFacts(), false)
	if got != (placement.Placement{Cluster: "k-net-1"}) || err != nil {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestPlaceRefuses(t *testing.T) {
	for keys, want := range map[string]string{
		`subnet_ids: "[a, [b]]"`:            "config.yaml:6: vpc.subnet_ids is no list of names",
		`subnet_ids: "[a"`:                  "vpc.subnet_ids is no list of names",
		`id: "{{ .output.app.web.id }}"`:    "vpc.id reads an output of its own step",
		`id: "{{ .output-custom.absent }}"`: "absent",
	} {
		if _, err := Place(placed(t, "type: terraform, vpc: {attach: true, "+keys+"}", ""), sampleFacts(), true); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", keys, err, want)
		}
	}
}

func TestAPlaceWaitsForTheStepsThatItReads(t *testing.T) {
	in := placed(t, `type: terraform, vpc: {attach: true, id: "{{ .output.data.db.id }}"}`, "")
	_, err := Place(in, sampleFacts(), true)
	if missing, waits := errors.AsType[*MissingOutputs](err); !waits || missing.Steps[0] != "data" {
		t.Errorf("got %v", err)
	}
	if needs, _ := Needs(in); len(needs) != 2 || needs[0].Step != "base" || needs[1].Step != "data" {
		t.Errorf("got %+v", needs)
	}
}
