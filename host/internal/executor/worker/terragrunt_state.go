package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	backendRecordName = "terraform.tfstate"
	defaultWorkspace  = "default"
)

// ErrStateInCheckout is the error of a unit whose state would be thrown away after the run.
var ErrStateInCheckout = errors.New("this unit keeps its state in the checkout, which is removed after the run; give it a remote_state block or a backend")

// StateIdentity tells a unit's state from others.
type StateIdentity struct {
	Address string
	// Lineage is the same in a copy of the state, and empty if there is no state yet.
	Lineage string
}

// initedBackend is what init has recorded.
type initedBackend struct {
	Type   string
	Config json.RawMessage
}

// readBackendRecord returns no type for a missing file, or for a state of the same name.
func readBackendRecord(path string) initedBackend {
	var record struct{ Backend initedBackend }
	content, _ := os.ReadFile(path)
	_ = json.Unmarshal(content, &record)
	return record.Backend
}

// State identifies the state of a unit that has a plan.
func (g *Terragrunt) State(ctx context.Context) (StateIdentity, error) {
	tool := g.toolFor(g.planned)
	// First, since a backend that init could not reach has no record either.
	if _, err := tool.pullLineage(ctx); err != nil {
		return StateIdentity{}, err
	}
	address, err := g.Address()
	return StateIdentity{Address: address, Lineage: tool.lineage}, err
}

// FindState is State for a unit that is not to be planned. It takes the place of Plan.
func (g *Terragrunt) FindState(ctx context.Context) (StateIdentity, error) {
	g.command = "apply"
	if !g.unit.Plain {
		_ = g.render(ctx, &g.config) // The run below reports what is wrong.
	}
	// A plan may take mocks for a new dependency. But its hooks are not for a unit that is only looked at.
	command := "plan"
	if g.config.Exclude.Covers(command) || g.config.hasHooksBefore(command) && !g.config.choosesWorkspace() {
		command = "state"
	}
	state, err := g.stateAt(ctx, command, true)
	// A whole init tells why it fails, or gets further.
	if _, failed := errors.AsType[*Failure](err); failed && g.clear() == nil {
		return g.stateAt(ctx, command, false)
	}
	return state, err
}

// stateAt lets Terragrunt prepare a command, which is then not run.
func (g *Terragrunt) stateAt(ctx context.Context, command string, backendOnly bool) (StateIdentity, error) {
	run, err := g.start(ctx, command, backendOnly)
	if err != nil {
		return StateIdentity{}, err
	}
	defer run.stop(ctx)
	g.planned, err = run.next(ctx)
	if g.planned == nil {
		return StateIdentity{}, cmp.Or(err, run.whyNotRun(nil))
	}
	return g.State(ctx)
}

// initBackend stands in for an init after which only the state is read. That spares the download of providers.
func (g *Terragrunt) initBackend(ctx context.Context, call *toolCall) toolAnswer {
	// The tool refuses to work while a provider of its lock is missing.
	if strings.HasPrefix(call.Dir, g.folder.dir+"/") {
		os.Remove(filepath.Join(call.Dir, ProviderLockFile))
	}
	// It fails after the backend is set up, for want of providers. If that was not set up, the next command fails.
	g.runCall(ctx, call, "-input=false", "-plugin-dir="+g.folder.path(tempDir+"/bin"))
	return toolAnswer{}
}

// Address names the backend's place and the workspace in it, for a unit that has a plan. Its only error is ErrStateInCheckout.
func (g *Terragrunt) Address() (string, error) {
	call, env := g.planned, g.envOf(g.planned)
	data := from(call.Dir, cmp.Or(valueOf(env, "TF_DATA_DIR"), toolDir))
	selected, _ := os.ReadFile(filepath.Join(data, filepath.Base(workspaceFile))) // There is none for the default.
	workspace := cmp.Or(valueOf(env, "TF_WORKSPACE"), strings.TrimSpace(string(selected)), defaultWorkspace)
	backend := readBackendRecord(filepath.Join(data, backendRecordName))
	if backend.Type != "" && backend.Type != "local" {
		return placeOfState(backend.Type, backend.Config) + " " + workspace, nil
	}
	var local struct {
		Path       string
		Workspaces string `json:"workspace_dir"`
	}
	_ = json.Unmarshal(backend.Config, &local) // Without a backend both are empty.
	if workspace != defaultWorkspace {
		local.Path = filepath.Join(local.Workspaces, workspace, backendRecordName)
	}
	// The checkouts are beside the folder that holds the units' own.
	temporary := filepath.Dir(filepath.Dir(g.folder.dir)) + "/"
	if !filepath.IsAbs(local.Path) || strings.HasPrefix(local.Path, temporary) {
		return "", ErrStateInCheckout
	}
	return "local " + filepath.Clean(local.Path), nil
}

// placeOfState leaves out the settings that say only how a state is reached, in the backends that it knows.
func placeOfState(kind string, config json.RawMessage) string {
	var place struct {
		Bucket, Key, Prefix string
		Account             string `json:"storage_account_name"`
		Container           string `json:"container_name"`
	}
	if slices.Contains([]string{"s3", "gcs", "azurerm"}, kind) && json.Unmarshal(config, &place) == nil {
		return fmt.Sprintf("%s %q", kind, place)
	}
	return kind + string(config)
}
