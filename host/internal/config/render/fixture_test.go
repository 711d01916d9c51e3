package render

import (
	"encoding/json"
	"path"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/host/internal/source"
	"github.com/terrace-iac/terrace/sdk"
)

// earlier is the top of every config here. It is five lines long.
const earlier = `prefix: qa
sources: [{url: ./lib}]
steps:
- {name: base, type: terraform, modules: [{name: lan, source: x/network}, {name: old, source: x/legacy, inputs: {prefix: "own-{{ .module.name }}"}}]}
- {name: data, type: terraform, modules: [{name: db, source: x/database}]}
`

// files holds a config's files, and a source's under modules/ and providers/.
type files map[string]string

// lastStep is the input for the last step of earlier + more.
func lastStep(t *testing.T, more string, others files) Input {
	t.Helper()
	tree := config.Tree{Files: bundle.Files{config.MainFile: {Content: []byte(earlier + more)}}}
	for name, content := range others {
		tree.Files[name] = bundle.File{Content: []byte(content), Executable: path.Ext(name) == ".sh"}
	}
	cfg, diagnostics := config.Parse(tree, "")
	if err := diagnostics.Err(); err != nil {
		t.Fatal(err)
	}
	in := Input{
		Config: cfg, Step: cfg.Steps[len(cfg.Steps)-1], Backend: sdk.BackendDescription{StateBackend: "s3", ModuleSuffix: "aws"},
		Modules: map[string]Module{}, Providers: map[string]SourceFile{}, Versions: map[*config.Module]string{cfg.Steps[0].Modules[0]: "v1.0.0"},
	}
	for _, module := range in.Step.Modules {
		dir := module.Dir(in.Step)
		loaded := Module{Files: map[string]SourceFile{}}
		if module.External() {
			external, err := source.ParseExternal(module.Source.Value, module.Version.Value)
			if err != nil {
				t.Fatal(err)
			}
			loaded.Location = sdk.Location{ModuleSource: external.Address}
		} else {
			loaded.Location = sdk.Location{ModuleSource: "./" + dir, RepoURL: "https://example.org/lib.git", TargetRevision: "1.10", Path: dir}
		}
		for name, content := range others {
			if path.Dir(name) == dir && Reads(path.Base(name), in.Step) {
				loaded.Files[path.Base(name)] = SourceFile{Name: name, Content: []byte(content)}
			}
		}
		in.Modules[module.Name] = loaded
	}
	in.AllModules = map[*config.Module]Module{}
	for _, step := range cfg.Steps {
		for _, module := range step.Modules {
			if content, found := others[module.Dir(step)+"/"+outputsFile]; found {
				in.AllModules[module] = Module{Files: map[string]SourceFile{
					outputsFile: {Content: []byte(content)}, "main.tf": {Content: []byte(others[module.Dir(step)+"/main.tf"])},
				}}
			}
		}
	}
	for _, name := range ProviderFiles(in.Modules) {
		if content, found := others["providers/"+name]; found {
			in.Providers[name] = SourceFile{Name: "providers/" + name, Content: []byte(content)}
		}
	}
	return in
}

// withInputs is a step "app" of two modules, with these inputs in a file for "web".
func withInputs(t *testing.T, stepType, inputs string, others files) Input {
	t.Helper()
	all := files{"config/app/web.yaml": inputs}
	for name, content := range others {
		all[name] = content
	}
	return lastStep(t, "- {name: app, type: "+stepType+", modules: [{name: web, source: x/site}, {name: cdn, source: x/cache}]}", all)
}

// sampleFacts has outputs for step base and none for step data.
func sampleFacts() Facts {
	outputs := plan.Outputs{"lan__key": {Sensitive: true, Value: json.RawMessage(`"hunter2"`)}}
	for name, text := range map[string]string{
		"id": `"net-1"`, "subnets": `["a","b","c"]`, "zones": `{"eu-1":{"ids":[7]},"0":"zero"}`, "big": `12345678901234567890`,
		"blank": `""`, "unset": `null`, "no_items": `[]`, "a_b": `true`,
	} {
		outputs["lan__"+name] = plan.Output{Value: json.RawMessage(text)}
	}
	parameters := map[string]sdk.Parameter{
		"token": {Value: "hunter2"}, "team": {Value: "ann,bo,cy", Indexable: true}, "binary": {Value: "hunter2\xff"},
		"/entigo-infralib/qa-base-lan/kept/here": {Value: "stored"}, "/entigo-infralib/own-old/id": {Value: "old-1"},
	}
	return Facts{
		Identity: sdk.Identity{Account: "012345678901", Region: "eu-west-1", Facts: map[string]string{"providerDomain": "example.net", "tenant": "t1"}},
		Outputs:  func(step string) (plan.Outputs, error) { return map[string]plan.Outputs{"base": outputs}[step], nil },
		Parameter: func(name string) (sdk.Parameter, error) {
			if parameter, found := parameters[name]; found {
				return parameter, nil
			}
			return sdk.Parameter{}, sdk.ErrNotFound
		},
	}
}

func mustRender(t *testing.T, in Input) *Result {
	t.Helper()
	if _, diagnostics := Needs(in); diagnostics.Err() != nil {
		t.Fatal(diagnostics)
	}
	result, err := Step(in, sampleFacts())
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// wantHCL checks that a file holds these lines in a row, however they are aligned.
func wantHCL(t *testing.T, file bundle.File, want string) {
	t.Helper()
	flatten := func(text []byte) string {
		var lines strings.Builder
		for line := range strings.Lines(string(hclwrite.Format(text))) {
			if words := strings.Fields(line); len(words) > 0 {
				lines.WriteString("\n" + strings.Join(words, " "))
			}
		}
		return lines.String() + "\n"
	}
	if !strings.Contains(flatten(file.Content), flatten([]byte(want))) {
		t.Errorf("want\n%s\nin\n%s", want, file.Content)
	}
}
