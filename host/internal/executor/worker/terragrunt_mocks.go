package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// dependency is that block, as `terragrunt render` has it.
type dependency struct {
	Path     string                     `json:"config_path"`
	Enabled  *bool                      `json:"enabled"`
	Skip     bool                       `json:"skip"`
	Mocks    map[string]json.RawMessage `json:"mock_outputs"`
	Commands []string                   `json:"mock_outputs_allowed_terraform_commands"`
	Strategy string                     `json:"mock_outputs_merge_strategy_with_state"`
	Merges   bool                       `json:"mock_outputs_merge_with_state"`
}

// findMocks returns an error if a plan made now could hold a mock output.
func (g *Terragrunt) findMocks(ctx context.Context) error {
	// The unit's own rendering lacks their dependencies, and Terragrunt logs no merge.
	for _, file := range g.unit.Merging {
		var read terragruntConfig
		if err := g.render(ctx, &read, "--config", file); err != nil {
			return fmt.Errorf("look for mock outputs in %s: %w", filepath.Base(file), err)
		}
		if err := g.findMocksOf(ctx, read.Dependency, filepath.Dir(file)); err != nil {
			return err
		}
	}
	return g.findMocksOf(ctx, g.config.Dependency, g.unit.Dir)
}

// findMocksOf takes the dependencies of a file, and its folder.
func (g *Terragrunt) findMocksOf(ctx context.Context, dependencies map[string]dependency, dir string) (err error) {
	for _, name := range slices.Sorted(maps.Keys(dependencies)) {
		d := dependencies[name]
		allowed := len(d.Commands) == 0 || slices.Contains(d.Commands, "plan") || slices.Contains(d.Commands, g.command)
		if len(d.Mocks) == 0 || d.Enabled != nil && !*d.Enabled || !allowed {
			continue
		}
		var outputs plan.Outputs
		if !d.Skip {
			if outputs, err = g.outputsOf(ctx, from(dir, d.Path)); err != nil {
				return fmt.Errorf("read the outputs of dependency %q: %w", name, err)
			}
		}
		if mocked := d.mocked(outputs); len(mocked) > 0 {
			return fmt.Errorf("nothing is applied, because the plan would take the mock of %s from dependency %q (%s).\n"+
				"Apply that unit first, with --all --filter UNIT; if it is applied, remove the mock or skip_outputs", strings.Join(mocked, ", "), name, d.Path)
		}
	}
	return nil
}

// outputsOf takes a config_path, which names a folder or a file in it.
func (g *Terragrunt) outputsOf(ctx context.Context, path string) (plan.Outputs, error) {
	program, args := g.program(), []string{"output", "-json"}
	program.dir = path
	if info, err := os.Stat(program.dir); err == nil && !info.IsDir() {
		args = append(args, "--config", program.dir)
		program.dir = filepath.Dir(program.dir)
	}
	printed, err := quietly(ctx, program, args...)
	if err != nil {
		return nil, err
	}
	outputs, err := plan.OutputsFromJSON(printed)
	// Terragrunt passes them on as plain inputs.
	outputs.AddSecrets(g.job.Secrets)
	return outputs, err
}

// mocked names the outputs for which Terragrunt would take the mock.
func (d dependency) mocked(outputs plan.Outputs) (names []string) {
	if len(outputs) > 0 && !d.Merges && (d.Strategy == "" || d.Strategy == "no_merge") {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(d.Mocks)) {
		if output, found := outputs[name]; !found || d.Strategy == "deep_map_only" && addsKeys(d.Mocks[name], output.Value) {
			names = append(names, name)
		}
	}
	return names
}

func addsKeys(mock, actual json.RawMessage) bool {
	var mocks, actuals map[string]json.RawMessage
	isMaps := json.Unmarshal(mock, &mocks) == nil && json.Unmarshal(actual, &actuals) == nil
	for key, nested := range mocks {
		if isMaps && (actuals[key] == nil || addsKeys(nested, actuals[key])) {
			return true
		}
	}
	return false
}

var mockWarning = regexp.MustCompile(`is a dependency of (.+) that has no outputs, but mock outputs provided`)

// mockWatch reads the log for the mocks of a file that read_terragrunt_config() reads, which `render` does not list.
type mockWatch struct {
	// mu also orders the lines of Terragrunt and of the tool, which run at once.
	mu   sync.Mutex
	log  io.Writer
	file string
}

func (w *mockWatch) Write(lines []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, found := range mockWarning.FindAllSubmatch(lines, -1) {
		// A unit's own file is findMocks' business, or else that of a dependency.
		if name := filepath.Base(string(found[1])); !strings.HasPrefix(name, "terragrunt.hcl") {
			w.file = name
		}
	}
	return w.log.Write(lines)
}

func (w *mockWatch) err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.file == "" {
		return nil
	}
	return fmt.Errorf("nothing is applied, because the plan took the mock outputs that %s gives a dependency.\n"+
		"Apply that unit first, and name it in a dependencies block of this one", w.file)
}

// LacksOutputs says whether a plan failed for want of a dependency's outputs.
func LacksOutputs(err error) bool {
	return mentions(err, "detected no outputs")
}
