package render

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/config/tags"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/internal/words"
)

func storedName(module *config.Module, key string) string {
	return module.Name + "__" + outputName(key)
}

// exportedBy names the outputs that a module's step stores, if its files tell.
func (r *renderer) exportedBy(target config.Target) (names []string, known bool) {
	if cached, seen := r.exported[target.Module]; seen {
		return cached, cached != nil
	}
	module, read := r.AllModules[target.Module]
	if read && target.Step.Type.Value == config.TypeTerraform && !target.Module.External() {
		if outputs, mistakes := exports(module); len(mistakes) == 0 {
			names = []string{}
			for _, block := range outputs {
				names = append(names, block.Labels[0])
			}
		}
	}
	r.exported[target.Module] = names
	return names, names != nil
}

// unexported is why a step will not store an output.
type unexported struct {
	cause, fix string
	// declared says that the module has the output all the same.
	declared bool
}

// whyUnexported returns nil for an output that is, or may be, stored.
func (r *renderer) whyUnexported(target config.Target, key string) *unexported {
	name, module := outputName(key), target.Module.Name
	exported, known := r.exportedBy(target)
	if !known || slices.Contains(exported, name) {
		return nil
	}
	for file, included := range target.Step.Includes {
		// An included file can add outputs to the step.
		if hclfile.IsCode(file) && bytes.Contains(included.Content, []byte(storedName(target.Module, key))) {
			return nil
		}
	}
	switch file := declarationsOf(r.AllModules[target.Module]).outputFiles[name]; file {
	case "":
		return &unexported{
			cause: fmt.Sprintf("the %s of module %q declares no output %q", outputsFile, module, name),
			fix:   cmp.Or(words.Suggest(name, exported), "declare it in the module's "+outputsFile),
		}
	case outputsFile:
		return &unexported{fmt.Sprintf("output %q of module %q is ephemeral, so it is not stored", name, module), "read it within step " + target.Step.Name, true}
	default:
		return &unexported{fmt.Sprintf("module %q declares output %q in %s, and only those in %s are stored", module, name, file, outputsFile), "move it to " + outputsFile, true}
	}
}

// checkOutput warns of a tag that no apply of the other step will satisfy. An
// optional one may well name an output that only some releases have.
func (r *renderer) checkOutput(tag *tags.Tag, lookup tags.Lookup, target config.Target) {
	required := !lookup.Optional || tag.Required && len(tag.Chain) == 1
	if why := r.whyUnexported(target, lookup.Key); why != nil && (required || why.declared) {
		warning := tag.Mistake(why.cause+"; only a fallback parameter can supply it", why.fix)
		r.diagnostics.Warn(warning.Pos, warning.Message, warning.Fix)
	}
}

// missingOutputFix says what to do about an output that another step's outputs lack.
func (r *renderer) missingOutputFix(lookup tags.Lookup, target config.Target, outputs plan.Outputs) string {
	if r.facts != nil && r.facts.File != "" {
		return fmt.Sprintf("add %s to the outputs of %s in %s", storedName(target.Module, lookup.Key), target.Step.Name, r.facts.File)
	}
	if len(outputs) == 0 {
		return fmt.Sprintf("apply step %q first", target.Step.Name)
	}
	optional := "use .optout"
	if lookup.Type != "" {
		optional = "use .toptout"
	}
	if _, stored := outputs[storedName(target.Module, lookup.Key)]; stored {
		return "its value is null: " + optional
	}
	if why := r.whyUnexported(target, lookup.Key); why != nil {
		return why.cause + ": " + why.fix
	}
	// OpenTofu stores no null output, so one looks just like an output that is new.
	nullOrNew := fmt.Sprintf("its value is null: %s; or, if it is new since the last apply of step %q, run that step again", optional, target.Step.Name)
	if _, known := r.exportedBy(target); known {
		return nullOrNew
	}
	var keys []string
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		if key, own := strings.CutPrefix(name, storedName(target.Module, "")); own {
			keys = append(keys, key)
		}
	}
	if nearest := words.Nearest(outputName(lookup.Key), keys); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if target.Module.External() {
		return "the outputs of an external module are not stored: read it within step " + target.Step.Name + ", or add the parameter"
	}
	return "check the key; if it is right, " + nullOrNew
}
