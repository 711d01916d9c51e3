package awstest

import (
	"fmt"
	"slices"

	"go.yaml.in/yaml/v4"
)

var phaseNames = []string{"install", "pre_build", "build", "post_build"}

type buildspec struct {
	Version string
	Env     struct {
		Shell      string
		Variables  map[string]string
		Parameters map[string]string `yaml:"parameter-store"`
		Secrets    map[string]string `yaml:"secrets-manager"`
	}
	Phases map[string]buildPhase
}

type buildPhase struct {
	OnFailure         string `yaml:"on-failure"`
	Commands, Finally []string
}

func parseBuildspec(text string) (spec buildspec, _ error) {
	refuse := func(format string, args ...any) error {
		return &apiError{code: "YAML_FILE_ERROR", message: fmt.Sprintf(format, args...)}
	}
	if err := yaml.Unmarshal([]byte(text), &spec); err != nil {
		return spec, refuse("%v", err)
	}
	if spec.Version != "0.2" {
		return spec, refuse("invalid buildspec `version` specified: %s, see documentation", spec.Version)
	}
	if !slices.Contains([]string{"", "bash", "/bin/sh"}, spec.Env.Shell) {
		return spec, refuse("Unsupported shell %s", spec.Env.Shell)
	}
	for name, steps := range spec.Phases {
		if !slices.Contains(phaseNames, name) {
			return spec, refuse("Invalid buildspec phase name: %s", name)
		}
		if !slices.Contains([]string{"", "ABORT", "CONTINUE"}, steps.OnFailure) {
			return spec, refuse("package awstest does not serve on-failure: %s", steps.OnFailure)
		}
	}
	return spec, nil
}

func (s buildspec) variables() (all []variable) {
	for kind, values := range map[string]map[string]string{"PLAINTEXT": s.Env.Variables, "PARAMETER_STORE": s.Env.Parameters, "SECRETS_MANAGER": s.Env.Secrets} {
		for name, value := range values {
			all = append(all, variable{name, value, kind})
		}
	}
	return all
}
