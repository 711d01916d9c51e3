package tools

import (
	"slices"
	"strings"
)

const argumentsVariable = "TF_CLI_ARGS"

// harmlessArguments change only how the tool prints, or say what terrace says anyway.
var harmlessArguments = []string{"-no-color", "-compact-warnings", "-input=false"}

// AlternativeTo says what to do in place of a variable that terrace never hands to the
// tool. It is empty for a variable that the tool may get.
func AlternativeTo(variable string) string {
	switch {
	case strings.HasPrefix(variable, argumentsVariable):
		return "give variables as inputs or in a variable file, and run other arguments once with `terrace exec`"
	case variable == "TF_WORKSPACE":
		return "give a unit the field workspace, and a config another prefix"
	case variable == "TF_PLUGIN_CACHE_DIR":
		return "terrace shares providers by itself, unless --terraform-cache=false"
	case variable == "TF_DATA_DIR", variable == "TF_INPUT":
		return "terrace sets it for each work folder"
	}
	return ""
}

// PlanChangingVariables names those of the NAME=VALUE pairs that would make the tool plan
// something else by hand than it does under terrace.
func PlanChangingVariables(pairs []string) (names []string) {
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		choosesWorkspace := name == "TF_WORKSPACE" && value != "" && value != "default"
		if choosesWorkspace || strings.HasPrefix(name, argumentsVariable) && !onlyHarmless(value) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func onlyHarmless(arguments string) bool {
	return !slices.ContainsFunc(strings.Fields(arguments), func(argument string) bool {
		return !slices.Contains(harmlessArguments, argument)
	})
}
