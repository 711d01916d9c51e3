package worker

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

const (
	// downloadDir is each unit's own, because units that share a dependency would run init in its folder at once.
	downloadDir = "download"
	// terragruntPlan is relative, and so shows in which folder Terragrunt ran the tool.
	terragruntPlan = "terrace.tfplan"
)

// Terragrunt is one unit in a locked work folder. Each method takes the variables that authenticate it.
type Terragrunt struct {
	tool *tofu
	unit string
	// moduleDir holds the saved plan.
	moduleDir string
	mocks     *mockWatch
}

// OpenTerragrunt takes the folder, log, secrets, phases and ReadOnly from the job.
func OpenTerragrunt(ctx context.Context, job Job, name, unitDir string, env []string) (*Terragrunt, error) {
	mocks := &mockWatch{log: job.Log}
	job.Bundle, job.Log = &bundle.Bundle{}, mocks
	job.Bundle.Step = name
	f, err := openFolder(ctx, &job)
	if err != nil {
		return nil, err
	}
	env = append(slices.DeleteFunc(slices.Clone(env), isBlockedForTerragrunt),
		"TG_WORKING_DIR="+unitDir, "TG_DOWNLOAD_DIR="+f.path(downloadDir), "TG_NON_INTERACTIVE=true", "TG_NO_COLOR=true", "TG_NO_TIPS=true",
		"TG_LOG_FORMAT=bare", "TG_TF_FORWARD_STDOUT=true", "CHECKPOINT_DISABLE=1", "TF_IN_AUTOMATION=1", "GIT_TERMINAL_PROMPT=0")
	g := &Terragrunt{tool: &tofu{job: &job, folder: f, name: terragruntName, path: terragruntName, env: env}, unit: unitDir, mocks: mocks}
	if err := g.clear(); err != nil {
		return nil, errors.Join(err, f.close())
	}
	return g, nil
}

func isBlockedForTerragrunt(pair string) bool {
	name, _, _ := strings.Cut(pair, "=")
	return isBlockedEnvVar(name) && name != "TF_PLUGIN_CACHE_DIR" || strings.HasPrefix(name, "TG_IAM_ASSUME_ROLE") ||
		slices.Contains([]string{"TG_ALL", "TG_GRAPH", "TG_FILTER", "TG_FILTER_AFFECTED", "TG_CONFIG", "TG_SOURCE", "TG_LOG_LEVEL"}, name)
}

// Plan makes a plan, and saves it for Apply.
func (g *Terragrunt) Plan(ctx context.Context, destroy bool, auth []string) (*plan.Plan, error) {
	t := g.tool
	if left := CheckSaved(t.folder.dir); left != nil {
		return nil, left
	}
	t.job.Phase(PhasePlan)
	args := t.withLocking("plan", "-json", "-input=false", "-out="+terragruntPlan)
	if destroy {
		args = append(args, "-destroy")
	}
	if _, err := t.stream(ctx, command{args: args, env: auth}); err != nil {
		return nil, err
	}
	saved := g.find(terragruntPlan)
	if len(saved) != 1 {
		return nil, errors.New("terragrunt saved no plan; check that the unit has no -out among its extra_arguments, and no exclude block with no_run")
	}
	g.moduleDir = filepath.Dir(saved[0])
	shown, err := g.show(ctx, saved[0], auth)
	if err != nil {
		return nil, err
	}
	planned, err := plan.FromJSON(shown, t.job.Secrets)
	if err != nil {
		return nil, err
	}
	return planned, t.notePlan(planned)
}

// learnSecrets gives the masker what the unit's state marks as sensitive, if that can be read.
func (g *Terragrunt) learnSecrets(ctx context.Context, auth []string) {
	if shown, err := quietly(ctx, g.tool, auth, "show", "-json"); err == nil {
		_ = plan.AddShownSecrets(shown, g.tool.job.Secrets) // The apply's own result counts.
	}
	unsaved, _ := os.ReadFile(filepath.Join(g.moduleDir, UnsavedStateFile))
	g.tool.learnUnsavedSecrets(unsaved)
}

// show first goes past Terragrunt, which would read the dependencies again and refuse mocks that are allowed only for plan.
func (g *Terragrunt) show(ctx context.Context, saved string, auth []string) ([]byte, error) {
	direct := *g.tool
	direct.path = "tofu"
	for _, pair := range direct.env {
		if path, isSet := strings.CutPrefix(pair, "TG_TF_PATH="); isSet {
			direct.path = cmp.Or(path, direct.path)
		}
	}
	if shown, err := quietly(ctx, &direct, nil, "-chdir="+g.moduleDir, "show", "-json", saved); err == nil {
		return shown, nil
	}
	return quietly(ctx, g.tool, auth, "show", "-json", saved)
}

// quietly returns a command's JSON, which hooks and init may have printed lines around. It logs nothing.
func quietly(ctx context.Context, t *tofu, env []string, args ...string) ([]byte, error) {
	var printed, discarded bytes.Buffer
	said := &transcript{job: &Job{Secrets: t.job.Secrets, Log: &discarded}}
	if _, err := t.runTranscribed(ctx, command{args: args, env: env}, &printed, said); err != nil {
		return nil, err
	}
	var last json.RawMessage
	for rest := printed.Bytes(); len(rest) > 0; {
		var object json.RawMessage
		if rest[0] == '{' && json.NewDecoder(bytes.NewReader(rest)).Decode(&object) == nil && len(object) > len(last) {
			last = object
		}
		_, rest, _ = bytes.Cut(rest[len(object):], []byte("\n"))
	}
	if last == nil {
		return nil, fmt.Errorf("%s %s printed no JSON", t.name, args[0])
	}
	return last, nil
}

// State names the place of the planned unit's state. It is an error if that place is thrown away after the run.
func (g *Terragrunt) State() (string, error) {
	var record struct {
		Backend struct {
			Type   string
			Config json.RawMessage
		}
	}
	var local struct{ Path string }
	content, _ := os.ReadFile(filepath.Join(g.moduleDir, backendRecord))
	_ = json.Unmarshal(content, &record) // Without a backend there is no record.
	_ = json.Unmarshal(record.Backend.Config, &local)
	// The checkouts are beside the folder that holds the units' own.
	temporary := filepath.Dir(filepath.Dir(g.tool.folder.dir)) + "/"
	if kind := record.Backend.Type; kind == "" || kind == "local" && (!filepath.IsAbs(local.Path) || strings.HasPrefix(local.Path, temporary)) {
		return "", errors.New("this unit keeps its state in the checkout, which is removed after the run; give it a remote_state block or a backend")
	}
	return placeOfState(record.Backend.Type, record.Backend.Config), nil
}

// placeOfState leaves out the settings that say only how a state is reached, in the backends that it knows.
func placeOfState(kind string, config json.RawMessage) string {
	var place struct {
		Bucket, Key, Prefix, Path string
		Account                   string `json:"storage_account_name"`
		Container                 string `json:"container_name"`
	}
	if slices.Contains([]string{"s3", "gcs", "azurerm", "local"}, kind) && json.Unmarshal(config, &place) == nil {
		return fmt.Sprintf("%s %q", kind, place)
	}
	return kind + string(config)
}

// TookMocks says whether the plan's log showed that it holds mock outputs.
func (g *Terragrunt) TookMocks() bool { return g.mocks.err() != nil }

// Apply carries out the saved plan.
func (g *Terragrunt) Apply(ctx context.Context, auth []string) error {
	t := g.tool
	if t.job.ReadOnly || g.moduleDir == "" {
		return errors.New("cannot apply: there is no saved plan that may be applied")
	}
	if err := g.mocks.err(); err != nil {
		return err
	}
	t.job.Phase(PhaseApply)
	saved := filepath.Join(g.moduleDir, terragruntPlan)
	t.learnSecrets = func(ctx context.Context) { g.learnSecrets(ctx, auth) }
	_, err := t.applySaved(ctx, saved, auth)
	failed, isFailure := errors.AsType[*Failure](err)
	if !isFailure {
		return err
	}
	err = errors.Join(err, t.folder.liftUnsavedState(g.moduleDir))
	if failed.UnsavedState == "" {
		t.rescueState(failed, nil)
	}
	return err
}

func (g *Terragrunt) find(name string) (paths []string) {
	_ = filepath.WalkDir(g.tool.folder.path(downloadDir), func(path string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(path, "/"+name) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// clear removes the saved plan and what was downloaded, and keeps any state.
func (g *Terragrunt) clear() error {
	for _, record := range g.find(backendRecord) {
		os.Remove(record)
	}
	// An apply that outlived its terrace may have left one.
	for _, left := range g.find(UnsavedStateFile) {
		if err := g.tool.folder.liftUnsavedState(filepath.Dir(left)); err != nil {
			return err
		}
	}
	return g.tool.folder.discard(downloadDir)
}

// Close clears the work folder and unlocks it.
func (g *Terragrunt) Close() error { return errors.Join(g.clear(), g.tool.folder.close()) }
