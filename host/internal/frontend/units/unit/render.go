package unit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/executor"
	"github.com/terrace-iac/terrace/host/internal/executor/cloudjob"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/project"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/placement"
	"github.com/terrace-iac/terrace/host/internal/tools"
	"github.com/terrace-iac/terrace/sdk"
)

// behaviour goes up when a new terrace would run the same unit differently.
const behaviour = 1

// Rendered is a unit with its references resolved.
type Rendered struct {
	// Key is the sealed execution key. It is empty while an output that the unit reads does not exist.
	Key string
	// Waits is the evidence that is missing.
	Waits []Wait
	// Provisional says that a referenced output comes from no current receipt.
	Provisional bool
	// Revision is empty for the worktree, and PlanID for all but the controller's objects.
	Revision, PlanID string
	Logins           []sdk.Login
	// LocalState says that its state is a file on this machine.
	LocalState bool

	set    *Set
	folder *folder
	files  bundle.Files
}

// Render resolves a unit by the receipts that exist now.
func (s *Set) Render(ctx context.Context, u *project.Unit) (*Rendered, error) {
	f, err := s.folder(ctx, u)
	if err != nil {
		return nil, err
	}
	r := &Rendered{Revision: f.revision.Label, Logins: f.logins, LocalState: f.settings.Backend == localBackend, set: s, folder: f, files: maps.Clone(f.files)}
	if u.Controller {
		r.PlanID = planID(f.revision)
	}
	outputs, complete := map[*value.Value]*value.Value{}, true
	for i, needed := range Dependencies(u) {
		producer, wait, err := s.checkProducer(ctx, needed)
		if err != nil {
			return nil, err
		}
		if wait != nil && !slices.Contains(r.Waits, *wait) {
			r.Waits = append(r.Waits, *wait)
		}
		if i >= len(u.References) {
			continue
		}
		output, err := readOutput(u.References[i], producer.receipt)
		if err != nil && producer.stale == "" {
			return nil, err
		}
		outputs[u.References[i].Node], complete, r.Provisional = output, complete && err == nil, r.Provisional || producer.stale != ""
	}
	if !complete {
		return r, nil
	}
	if len(f.variables.Entries) > 0 {
		name := unitVariables
		if u.Controller {
			name = controllerVariables
		}
		r.files[name] = bundle.File{Content: substitute(f.variables, outputs).JSON()}
	}
	r.Key, err = r.seal()
	return r, err
}

func readOutput(reference project.Reference, receipt *ledger.Receipt) (*value.Value, error) {
	if receipt == nil || receipt.Outputs[reference.Output] == nil {
		return nil, diag.Errorf(reference.Pos, "pass a secret through env.secrets instead", "output %s of %s holds a secret, so it is not recorded", reference.Output, reference.Unit)
	}
	output, err := value.ParseJSON(receipt.Outputs[reference.Output])
	if err != nil {
		return nil, at(reference.Pos, err)
	}
	output = point(output, reference.Pointer)
	if output == nil {
		return nil, diag.Errorf(reference.Pos, "`terrace unit status --json` shows the output", "output %s of %s has nothing at /%s", reference.Output, reference.Unit, strings.Join(reference.Pointer, "/"))
	}
	return output, nil
}

// executionKey is what decides whether a unit runs again. Its policies, its
// commit and the values of its secrets do not.
type executionKey struct {
	Behaviour int
	Kind      string
	Tool      tools.Want
	Dir, Tree string
	Files     bundle.Files
	Settings  executor.UnitSettings
	Backend   json.RawMessage
	Outputs   []string
}

func (r *Rendered) seal() (string, error) {
	f, u := r.folder, r.folder.unit
	key := executionKey{Behaviour: behaviour, Kind: u.Kind, Tool: u.Tool, Dir: f.dir(), Tree: f.keyed.Digest, Files: r.files, Settings: f.settings}
	// These can differ between machines.
	key.Tool.Pos, key.Settings.BackendConfig, key.Settings.Store.Context = diag.Pos{}, "", ""
	if u.Backend != nil {
		key.Backend = u.Backend.JSON()
	}
	for _, output := range u.Outputs {
		key.Outputs = append(key.Outputs, fmt.Sprintf("%q %s %t", output.Name, output.Type, output.Sensitive))
	}
	slices.Sort(key.Outputs)
	encoded, err := json.Marshal(key)
	return r.set.key.Seal("content", fmt.Sprintf("%x", sha256.Sum256(encoded))), err
}

// ApprovePlanNames says whether the unit's approvePlan starts a plan ID.
func (r *Rendered) ApprovePlanNames(id string) bool {
	written := r.folder.unit.Approval.PlanID
	return written != "" && strings.HasPrefix(id, written)
}

// Reason joins the reasons of the waits.
func (r *Rendered) Reason() string {
	var reasons []string
	for _, wait := range r.Waits {
		reasons = append(reasons, wait.Reason)
	}
	return strings.Join(reasons, "; ")
}

// Cluster returns the one that the unit's inputs were read from, and whether its key covers all that it takes from there.
func (r *Rendered) Cluster() (cluster placement.ClusterIdentity, inKey bool) {
	return r.folder.cluster, !r.folder.settings.Store.Kubernetes
}

// Record returns what the unit's record keeps of its document.
func (r *Rendered) Record() *ledger.Unit {
	u := r.folder.unit
	return &ledger.Unit{
		Kind: u.Kind, Needs: r.set.Graph.Needs(u.Name), State: r.folder.state.hash, Timeout: cmp.Or(u.Timeout, cloudjob.DefaultLimit),
		Manual: u.Approval.Manual, RequireDigest: u.Approval.RequireDigest, Retain: u.Retain,
	}
}

// Source describes the unit's source for its receipt.
func (r *Rendered) Source() ledger.Module {
	return ledger.Module{Name: r.folder.dir(), Source: r.folder.unit.Source.URL, Version: r.Revision, Revision: r.folder.revision.ID}
}

// Pack writes the unit's bundle to a temporary file.
func (r *Rendered) Pack(ctx context.Context) (*bundle.Bundle, error) {
	f, env := r.folder, r.set.env
	settings, err := json.Marshal(f.settings)
	if err != nil {
		return nil, err
	}
	spec := bundle.Spec{Prefix: env.Prefix, Step: f.unit.Name, Type: config.TypeUnit, Files: maps.Clone(r.files), Settings: settings}
	for name, certificate := range env.Config.Certificates {
		spec.Files[config.CertificatesDir+"/"+name] = certificate
	}
	spec.Modules = []bundle.Module{{
		Name: "source", Dir: f.dir(), Digest: f.tree.Digest,
		Archive: func(w io.Writer) error { return f.Archive(ctx, f.revision.ID, f.tree, w) },
	}}
	return env.Bundles.Pack(spec)
}
