// Package ladder is the workload of docs/performance.md, for the benchmarks
// that time it and the tests that count its processes and requests.
package ladder

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/gittest"
)

// Steps is the ladder's usual size.
const Steps = 8

const baseFile = "terraform {\n  backend \"TYPE\" {}\n  required_providers {}\n}\n"

// Module is the files of a step's module. It takes the variables prefix and upstream, and outputs id.
type Module map[string]string

// Plain needs no provider.
var Plain = Module{
	"variables.tf": "variable \"prefix\" {}\nvariable \"upstream\" { default = \"\" }\n",
	"main.tf":      "resource \"terraform_data\" \"this\" {\n  input = [var.prefix, var.upstream, local.edition]\n}\n",
	"edition.tf":   edition(0),
	"outputs.tf":   "output \"id\" { value = terraform_data.this.id }\n",
}

func edition(number int) string { return fmt.Sprintf("locals { edition = %d }\n", number) }

// Name is that of a step, and of its module's folder. The others read step 0.
func Name(step int) string { return fmt.Sprintf("s%03d", step) }

// Dir is where a step's module lies in the source.
func Dir(step int) string { return "modules/ladder/" + Name(step) }

// NewSource returns a repository whose release v1.0.0 has a copy of the module for each step.
func NewSource(t testing.TB, steps int, module Module, otherFiles map[string]string) *gittest.Repo {
	t.Helper()
	repo := gittest.New(t)
	repo.Write(map[string]string{"providers/base.tf": baseFile})
	repo.Write(otherFiles)
	for step := range steps {
		for name, content := range module {
			repo.Write(map[string]string{Dir(step) + "/" + name: "# " + Name(step) + "\n" + content})
		}
	}
	repo.Release("v1.0.0")
	return repo
}

// Climb publishes v1.0.1 and so on. Each release changes a module that no step uses.
// The nth of those in changing also changes the module of step n, counted from 1.
func Climb(repo *gittest.Repo, releases int, changing ...int) {
	for number := 1; number <= releases; number++ {
		repo.Write(map[string]string{"modules/ladder/unused/edition.tf": edition(number)})
		if i := slices.Index(changing, number); i >= 0 {
			repo.Write(map[string]string{Dir(i+1) + "/edition.tf": edition(number)})
		}
		repo.Release(fmt.Sprintf("v1.0.%d", number))
	}
}

// Config returns the config.yaml of the environment dev.
func Config(cloud, url string, steps int) string {
	var config strings.Builder
	fmt.Fprintf(&config, "prefix: dev\ncloud: %s\nordering: graph\nsources:\n  - url: %s\nsteps:\n", cloud, url)
	for step := range steps {
		fmt.Fprintf(&config, "  - name: %s\n    type: terraform\n    approve: force\n    modules:\n      - name: m\n        source: ladder/%[1]s\n", Name(step))
		if step > 0 {
			fmt.Fprintf(&config, "        inputs:\n          upstream: \"{{ .output.%s.m.id }}\"\n", Name(0))
		}
	}
	return config.String()
}

// Units returns the same steps as a project of units, by file name.
func Units(steps int) map[string]string {
	files := map[string]string{
		"nyl.toml": "",
		"dev.yaml": "apiVersion: gitops.nyl/v1\nkind: Environment\nmetadata: {name: dev}\nspec: {cloud: local}\n",
	}
	for step := range steps {
		for name, content := range Plain {
			files[Dir(step)+"/"+name] = content
		}
		variables := "prefix: " + Name(step)
		if step > 0 {
			variables += ", upstream: {fromUnit: {unit: " + Name(0) + ", output: id}}"
		}
		files[Name(step)+".yaml"] = fmt.Sprintf("apiVersion: units.gitops.nyl/v1\nkind: OpenTofu\nmetadata: {name: %s}\n"+
			"spec:\n  source: {path: %s}\n  variables: {%s}\n  outputs: {id: {type: string}}\n", Name(step), Dir(step), variables)
	}
	return files
}

// WithProvider returns a module whose one resource needs a provider of hashicorp.
func WithProvider(name, version, resource string) Module {
	return Module{
		"variables.tf": Plain["variables.tf"],
		"main.tf":      resource,
		"outputs.tf":   "output \"id\" { value = var.prefix }\n",
		"versions.tf":  fmt.Sprintf("terraform {\n  required_providers {\n    %s = { source = \"hashicorp/%[1]s\", version = %q }\n  }\n}\n", name, version),
	}
}
