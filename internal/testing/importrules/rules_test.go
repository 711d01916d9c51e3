package importrules

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

func TestRepositoryKeepsTheRules(t *testing.T) {
	testkit.Slow(t)
	graph := Graph{}
	for _, system := range []string{"linux", "darwin"} {
		list := exec.Command("go", "list", "-e", "-deps", "-test", "-json=ImportPath,Imports,TestImports,XTestImports", "./...")
		list.Dir, list.Env, list.Stderr = testkit.Root(t), append(os.Environ(), "GOOS="+system), os.Stderr
		output, err := list.Output()
		if err != nil {
			t.Fatal(err)
		}
		for decoder := json.NewDecoder(bytes.NewReader(output)); decoder.More(); {
			var pkg struct {
				ImportPath                         string
				Imports, TestImports, XTestImports []string
			}
			if err := decoder.Decode(&pkg); err != nil {
				t.Fatal(err)
			}
			// -test is for what only tests import, not for the test binaries that it adds.
			if !strings.Contains(pkg.ImportPath, ".test") {
				graph[pkg.ImportPath] = append(graph[pkg.ImportPath], pkg.Imports...)
				graph[pkg.ImportPath+" [test]"] = slices.Concat(graph[pkg.ImportPath+" [test]"], pkg.TestImports, pkg.XTestImports)
			}
		}
	}
	if len(graph[module+"/host/internal/rollout"]) == 0 {
		t.Fatal("go list did not find the host")
	}
	for _, violation := range Violations(graph) {
		t.Error(violation)
	}
}

func TestViolations(t *testing.T) {
	for chain, rule := range map[string]string{
		"./host/a -> ./sdk -> google.golang.org/grpc":                                        "",
		"./host/a -> ./plugins/local/internal/x":                                             "the host imports no plugin",
		"./host/a -> example.org/kit -> github.com/aws/smithy-go":                            "the host leaves this library to plugins",
		"./host/a [test] -> github.com/go-git/go-git/v5":                                     "the host leaves this library to plugins",
		"./host/a -> github.com/awslike/x":                                                   "",
		"./plugins/aws/cmd/x -> ./plugins/aws/internal -> k8s.io/api":                        "",
		"./plugins/aws/cmd/x -> ./host/cmd/terrace":                                          "a plugin imports nothing of the host",
		"./plugins/aws/cmd/x -> ./plugins/local/x":                                           "a plugin imports no other plugin",
		"./plugins/sources/oci/x -> ./plugins/sources/git/internal/y":                        "a plugin imports no other plugin",
		"./plugins/notifiers/slack/x -> ./plugins/notifiers/internal/y":                      "",
		"./sdk/plugintest -> ./internal/x -> ./plugins/local":                                "the SDK imports neither the host nor a plugin",
		"./host/internal/cli -> ./host/internal/frontend/units -> ./host/internal/base/diag": "",
		"./host/internal/rollout/gate -> ./host/internal/frontend/units":                     "rollout lies below frontend, and does not import it",
		"./host/internal/tools [test] -> ./host/internal/ledger":                             "",
		"./host/internal/frontend/units -> ./host/internal/frontend/units/project":           "",
		"./host/internal/frontend/units/unit -> ./host/internal/frontend/steps":              "a front end imports no other front end",
		"./host/internal/cli -> ./host/internal/misc":                                        "each folder of the host has a place in hostFolders",
		"./e2e -> ./plugins/local":                                                           "",
	} {
		packages := strings.Split(strings.ReplaceAll(chain, "./", module+"/"), " -> ")
		graph := Graph{}
		for i := range len(packages) - 1 {
			graph[packages[i]] = packages[i+1 : i+2]
		}
		var want []string
		if rule != "" {
			want = []string{rule + ": " + strings.ReplaceAll(chain, "./", "")}
		}
		if got := Violations(graph); !slices.Equal(got, want) {
			t.Errorf("%s\n got %q\nwant %q", chain, got, want)
		}
	}
}
