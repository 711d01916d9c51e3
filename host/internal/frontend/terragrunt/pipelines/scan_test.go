package pipelines

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// readCase is the unit live/app, in a repository that has the files of readFixture too.
type readCase struct {
	name string
	// own is its terragrunt.hcl, root an included root.hcl, and module the code of its source mod/top.
	own, root, module string
	files             map[string]string
	// told are the files that `terragrunt find` says it reads.
	told string
	// reads and ignores are changed files. Without ignores, it must count as reading any file.
	reads, ignores string
}

var readFixture = []string{"data/a.yaml", "data/b.yaml", "data/a.tfvars", "src/api/main.go", "src/web/main.go", "bin/check.sh", "live/common.yaml", "mod/other/main.tf"}

func (c readCase) run(t *testing.T) {
	top := t.TempDir()
	app := &unit{Path: "live/app", Reading: strings.Fields(c.told)}
	files := map[string]string{"live/app/terragrunt.hcl": c.own}
	if c.root != "" {
		files["root.hcl"] = c.root
		app.Includes = map[string]string{"root": "root.hcl"}
	}
	if c.module != "" {
		files["mod/top/main.tf"] = c.module
		files["live/app/terragrunt.hcl"] += "\n" + `terraform { source = "../..//mod/top" }`
	}
	for _, name := range readFixture {
		files[name] = ""
	}
	for name, text := range c.files {
		files[name] = text
	}
	for name, text := range files {
		file := filepath.Join(top, name)
		expect.OK(t, os.MkdirAll(filepath.Dir(file), 0o700))
		if target, isLink := strings.CutPrefix(text, "-> "); isLink {
			expect.OK(t, os.Symlink(target, file))
		} else {
			expect.OK(t, os.WriteFile(file, []byte(text), 0o600))
		}
	}
	checkout := &tree{top: top, root: top, units: map[string]*unit{app.Path: app}}
	expect.OK(t, checkout.findLinks())
	app.uses = newScanner(top, top).scan(app, checkout.fileOf(app.Path))

	for file := range strings.FieldsSeq(c.reads) {
		if cause := causeOf(file, app.Path, checkout, checkout); cause == "" || cause == MayRead {
			t.Errorf("%s has the cause %q, with %+v", file, cause, app.uses)
		}
	}
	for file := range strings.FieldsSeq(c.ignores) {
		expect.Equal(t, "the cause of "+file, causeOf(file, app.Path, checkout, checkout), "")
	}
	expect.Equal(t, "whether it may read any file", app.uses.unknown, c.ignores == "")
}

func runReadCases(t *testing.T, cases []readCase) {
	for _, c := range cases {
		t.Run(c.name, c.run)
	}
}

func TestWhatAUnitReadsWithFunctions(t *testing.T) {
	const a, b = "data/a.yaml", "data/b.yaml"
	runReadCases(t, []readCase{
		{name: "a plain path", own: `inputs = { x = file("../../data/a.yaml") }`, reads: a, ignores: b},
		{name: "a file that may appear", own: `inputs = { x = fileexists("../new.txt") }`, reads: "live/new.txt", ignores: a},
		{name: "a loop", own: `locals { names = ["a"] }` + "\n" + `inputs = merge([for n in local.names : yamldecode(file("../../data/${n}.yaml"))]...)`, reads: a, ignores: b},
		{name: "loops in loops", own: `inputs = { x = [for d in ["data"] : { for k, n in { a = "z" } : k => file("../../${d}/${n}.yaml") }] }`, reads: "data/z.yaml", ignores: b},
		{name: "a conditional", own: `inputs = { x = file(get_env("A") == "" ? "../../data/a.yaml" : "../common.yaml") }`, reads: a + " live/common.yaml", ignores: b},
		{name: "a fileset", own: `inputs = { x = [for f in fileset("../../data", "**/*.yaml") : file("../../data/${f}")] }`, reads: a + " data/new/c.yaml", ignores: "data/a.tfvars live/common.yaml"},
		{name: "format", own: `inputs = { x = file(format("%s/data/%s.yaml", get_repo_root(), "a")) }`, reads: a, ignores: b},
		{name: "a file above", own: `inputs = { x = file(find_in_parent_folders("common.yaml")) }`, reads: "live/common.yaml", ignores: "common.yaml"},
		{name: "the unit's name", root: `inputs = { x = file("${get_parent_terragrunt_dir()}/data/${basename(get_terragrunt_dir())}.yaml") }`, reads: "data/app.yaml", ignores: a},
		{name: "a local of an include", root: `locals { env = "a" }`, own: `inputs = { x = file("../../data/${include.root.locals.env}.yaml") }`, reads: a, ignores: b},
		{name: "a value of a stack", own: `inputs = { x = file(values.file) }`, files: map[string]string{"live/app/" + valuesFile: `file = "../../data/a.yaml"`}, reads: a, ignores: b},
		{name: "an unknown name", own: `inputs = { x = file("../../data/${get_env("A")}.yaml") }`, reads: a + " live/common.yaml", ignores: "data/a.tfvars"},
		{name: "a glob outside locals", own: `inputs = { x = mark_glob_as_read("../../data/*.yaml") }`, reads: a, ignores: "live/common.yaml"},
		{name: "what Terragrunt tells", own: `locals { x = file(mark_as_read(get_env("A"))) }`, told: a, reads: a, ignores: b},
		{name: "beside a marked file", own: `locals { x = file("${dirname(mark_as_read("../../data/a.yaml"))}/b.yaml") }`, told: a, reads: b, ignores: "data/a.tfvars"},
		{
			name: "a file that a read file reads", own: `locals { x = read_terragrunt_config("../../data/x.hcl") }`, told: "data/x.hcl",
			files: map[string]string{"data/x.hcl": `locals { y = file("a.yaml") }`}, reads: a, ignores: b,
		},
		{
			name: "the locals of a file that is read outside locals", own: `inputs = read_terragrunt_config("../../data/x.hcl").locals`,
			files: map[string]string{"data/x.hcl": `locals { y = read_terragrunt_config("y.hcl") }`}, reads: "data/x.hcl data/y.hcl", ignores: b,
		},
		{
			name: "JSON", reads: a, ignores: b,
			files: map[string]string{"live/app/terragrunt.hcl.json": `{"locals": {"n": "a", "z": {"n": "b"}}, "inputs": {"x": "${file(\"../../data/${local.n}.yaml\")}"}}`},
		},
		{name: "a link to a link", own: `inputs = { x = file("../x") }`, files: map[string]string{"live/x": "-> y", "live/y": "-> ../data/a.yaml"}, reads: a + " live/y", ignores: b},
		{name: "a link deep in its folder", files: map[string]string{"live/app/files/all": "-> ../../../data"}, reads: a, ignores: "src/api/main.go"},
		{
			name: "a submodule", own: `inputs = { x = fileset("../../sub/data", "*.yaml") }`,
			files: map[string]string{"sub/.git": "", "other/.git": ""}, reads: "sub", ignores: "other",
		},
	})
}

func TestWhatAUnitPassesToTheTool(t *testing.T) {
	arguments := func(attribute string) string { return "terraform {\nextra_arguments \"x\" {\n" + attribute + "\n}\n}" }
	var cases []readCase
	for _, attribute := range []string{
		`required_var_files = ["../../data/a.tfvars"]`,
		`optional_var_files = [for n in ["a"] : "${get_repo_root()}/data/${n}.tfvars"]`,
		`arguments = ["-var-file=../../data/a.tfvars", "-lock-timeout=${get_env("A")}"]`,
		`arguments = ["--var-file=${get_terragrunt_dir()}/../../data/a.tfvars"]`,
		`arguments = ["-var-file", "../../data/a.tfvars", "-var", "x=1"]`,
		`arguments = concat(["-no-color"], formatlist("-var-file=%s", ["../../data/a.tfvars"]))`,
		`arguments = ["-backend-config=../../data/a.tfvars", "-backend-config=key=${get_env("A")}"]`,
		`arguments = ["-var", "file=${get_repo_root()}/data/a.tfvars"]`,
		`env_vars = { TF_CLI_ARGS_plan = "-no-color -var-file='${get_repo_root()}/data/a.tfvars'" }`,
	} {
		cases = append(cases, readCase{name: attribute, own: arguments(attribute), reads: "data/a.tfvars", ignores: "data/b.tfvars data/a.yaml"})
	}
	const api, web = "src/api/main.go", "src/web/main.go"
	runReadCases(t, append(cases, []readCase{
		{name: "a var file beside the module", own: arguments(`arguments = ["-var-file=../x.tfvars"]`), module: "#", reads: "mod/x.tfvars", ignores: "x.tfvars"},
		{
			name: "JSON", reads: "data/a.tfvars", ignores: "data/a.yaml",
			files: map[string]string{"live/app/terragrunt.hcl.json": `{"terraform": {"extra_arguments": {"x": {"arguments": ["-var-file=../../data/a.tfvars"]}}}}`},
		},
		{name: "a hook's script", own: "terraform {\nbefore_hook \"x\" { execute = [\"sh\", \"-c\", \"sh ${get_repo_root()}/bin/check.sh; true\"] }\n}", reads: "bin/check.sh", ignores: api},
		{name: "a folder as an input", own: `inputs = { x = "${get_repo_root()}/src/api" }`, reads: api, ignores: web},
		{name: "a folder with an unknown name", own: `inputs = { x = "${get_repo_root()}/src/${get_env("A")}" }`, reads: api + " " + web, ignores: "data/a.yaml"},
		{name: "a folder from an include", root: `locals { dir = "${get_repo_root()}/src/api" }`, own: `inputs = { x = include.root.locals.dir }`, reads: api, ignores: web},
		{name: "a folder from a stack", own: `inputs = values`, files: map[string]string{"live/app/" + valuesFile: `dir = "../../src/api"`}, reads: api, ignores: web},
		{
			name: "a folder from a read file", own: `locals { x = read_terragrunt_config("../x.hcl") }` + "\ninputs = local.x.locals", told: "live/x.hcl",
			files: map[string]string{"live/x.hcl": `locals { dir = "${get_repo_root()}/src/api" }`}, reads: api, ignores: web,
		},
		{
			name: "texts that are no files", root: `locals { modules = "${get_repo_root()}/mod" }`, ignores: api + " mod/other/main.tf README.md",
			own: `inputs = { root = get_repo_root(), cidr = "10.0.0.0/8", arn = "${dependency.x.outputs.arn}/*", key = "src/${get_env("A")}", path = "/" }`,
		},
	}...))
}

func TestWhatAModuleReads(t *testing.T) {
	const a, b = "data/a.yaml", "data/b.yaml"
	runReadCases(t, []readCase{
		{
			name: "calls in HCL and JSON", module: `module "m" { source = "../json" }`, reads: "mod/top/x.txt mod/json/x.tf mod/deep/x.tf", ignores: "mod/other/main.tf",
			files: map[string]string{"mod/json/main.tf.json": `{"module": {"m": {"source": "../deep"}}}`, "mod/deep/main.tofu": `module "m" { source = "../top" }`},
		},
		{name: "a file beside it", module: `locals { x = core::file("${path.module}/../../data/a.yaml") }`, reads: a, ignores: b},
		{name: "an unknown file in it", module: `locals { x = file("${path.module}/${var.name}") }`, ignores: a},
		{name: "a local of another file", module: `output "x" { value = file("${path.module}/${local.x}") }`, files: map[string]string{"mod/top/x.tf": `locals { x = "../../data/a.yaml" }`}, reads: a, ignores: b},
		{
			name: "a path from the working folder", module: `module "m" { source = "./a/b" }`, reads: a + " " + b, ignores: "data/a.tfvars",
			files: map[string]string{"mod/top/a/b/main.tf": `locals { x = [file("../../data/a.yaml"), file("${path.root}/../../data/b.yaml")] }`},
		},
		{name: "a call among the unit's own files", module: "#", files: map[string]string{"live/app/x.tf": `module "m" { source = "../other" }`}, reads: "mod/other/main.tf", ignores: a},
		{name: "a folder that a provider reads", module: `data "archive_file" "x" { source_dir = "${path.module}/../../src/api" }`, reads: "src/api/main.go", ignores: "src/web/main.go"},
		{
			name: "a folder below one that it is given", own: `inputs = { root = get_repo_root() }`, reads: "src/api/main.go", ignores: "src/web/main.go",
			module: `data "archive_file" "x" { source_dir = "${var.root}/src/api" }`,
		},
		{
			name: "a source that only Terragrunt knows", own: `terraform { source = get_env("A") }`, told: "mod/x/main.tf", reads: "mod/x/new.txt mod/other/main.tf", ignores: a,
			files: map[string]string{"mod/x/main.tf": `module "m" { source = "../other" }`},
		},
		{name: "an example that nothing calls", module: "#", told: "mod/top/example/main.tf", files: map[string]string{"mod/top/example/main.tf": `locals { x = file(var.x) }`}, ignores: a},
		{
			name: "a module behind a link", module: `module "m" { source = "../link" }`, reads: "far/x/main.tf far/y/main.tf", ignores: a,
			files: map[string]string{"mod/link": "-> ../far/x", "far/x/main.tf": `module "m" { source = "../y" }`, "far/y/main.tf": ""},
		},
		{name: "an archive", own: `terraform { source = "../../mod/x.zip" }`, files: map[string]string{"mod/x.zip": ""}, reads: "mod/x.zip", ignores: a},
		{name: "a module of the registry", module: `module "m" { source = "acme/vpc/aws" }`, ignores: a},
	})
}

func TestAUnitWhoseFilesNobodyCanTellReadsAny(t *testing.T) {
	template := map[string]string{"data/x.tpl": `${file("a.yaml")}`}
	runReadCases(t, []readCase{
		{name: "a program", root: `locals { x = run_cmd("sh", "x.sh") }`},
		{name: "an unknown path", own: `inputs = { x = file(get_env("A")) }`},
		{name: "a path from a function that is not followed", own: `inputs = { x = file(replace("a", "a", "b")) }`},
		{name: "locals that refer to each other", own: "locals {\na = local.b\nb = local.a\n}\ninputs = { x = file(local.a) }"},
		{name: "an unknown configuration", own: `inputs = read_terragrunt_config("${get_env("A")}.hcl").inputs`},
		{name: "unknown arguments", own: "terraform {\nextra_arguments \"x\" { arguments = split(\" \", get_env(\"A\")) }\n}"},
		{name: "generated code", own: `generate "x" { contents = "module \"m\" { source = \"../m\" }" }`},
		{name: "generated code from a file", own: `generate "x" { contents = file("../../data/x.tpl") }`, files: template},
		{name: "a template that reads", own: `inputs = { x = templatefile("../../data/x.tpl", {}) }`, files: template},
		{name: "a module's template that reads", module: `locals { x = templatefile("../../data/x.tpl", {}) }`, files: template},
		{name: "a module's variable", module: `locals { x = file(var.path) }`},
		{name: "a module's unknown source", module: `module "m" { source = "../${var.name}" }`},
	})
}
