package render

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/internal/words"
)

var (
	// repeaters turn a module into a list or a map of modules.
	repeaters = []string{"count", "for_each"}
	// ownArguments are OpenTofu's, and no variables.
	ownArguments = slices.Concat(repeaters, []string{"depends_on", "providers"})
)

// refuseRepeaters is for a module whose outputs are exported.
func (r *renderer) refuseRepeaters(module *config.Module, arguments []value.Entry) {
	for _, argument := range arguments {
		if slices.Contains(repeaters, argument.Key) {
			r.diagnostics.Add(argument.Pos,
				fmt.Sprintf("module %q cannot take %s: terrace exports its outputs as module.%[1]s.NAME, which a repeated module does not have", module.Name, argument.Key),
				"list the module once for each instance, or repeat it within a module of your own")
		}
	}
}

// checkVariables compares a module's arguments with its variables. It only
// warns, since OpenTofu has the last word on what a module declares.
func (r *renderer) checkVariables(module *config.Module, arguments []value.Entry) {
	files := r.files(module)
	declared := files.declarations()
	if !declared.complete || len(declared.variables) == 0 && !declared.hasResources {
		return
	}
	names := slices.Sorted(maps.Keys(declared.variables))
	var given, strays []string
	for _, argument := range arguments {
		given = append(given, argument.Key)
		// A key that came from a tag is a resolved value, which no message quotes.
		if slices.Contains(names, argument.Key) || slices.Contains(ownArguments, argument.Key) || files.inputs.Entry(argument.Key) == nil {
			continue
		}
		fix := cmp.Or(words.Suggest(argument.Key, names), "remove it")
		if argument.Key == "prefix" {
			fix = "leave it out with inputs: {prefix: null}"
		} else {
			strays = append(strays, argument.Key)
		}
		r.diagnostics.Warn(argument.Pos, fmt.Sprintf("module %q has no variable %q", module.Name, argument.Key), fix)
	}
	if slices.ContainsFunc(files.inputs.Keys(), func(key string) bool { return strings.Contains(key, "{{") }) {
		return // Such a key may name any variable.
	}
	for _, name := range names {
		if declared.variables[name].hasDefault || slices.Contains(given, name) {
			continue
		}
		pos, fix := module.Pos, "set it in the module's inputs"
		if entry := files.inputs.Entry(name); entry != nil {
			pos, fix = entry.Pos, "give it a value: a null, or an optional tag that finds nothing, drops the input"
		} else if nearest := words.Nearest(name, strays); nearest != "" {
			fix = fmt.Sprintf("is the input %q meant for it? If not, %s", nearest, fix)
		}
		r.diagnostics.Warn(pos, fmt.Sprintf("variable %q of module %q has no default and no input", name, module.Name), fix)
	}
}
