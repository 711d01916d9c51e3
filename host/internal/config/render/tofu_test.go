package render

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
)

func TestMainFile(t *testing.T) {
	result := mustRender(t, withInputs(t, config.TypeTerraform, `
removed: null
labels: {for: x, team: mine, gone: ~}
zones: [c, ~]
account: 012345678901
text: "${not} code"
linked: module.cdn.url
inside: "https://{{ .toutput.cache.url }}/"
choice: |
  true ?
    1 : 2
commented: |
  [] # none yet
nested:
  - |
    <<EOT
    {{ .step.name }}
    EOT
`, files{
		"modules/x/site/agent_input.yaml":        "size: 1\nremoved: x\nlabels: {team: theirs, gone: x, app.io/tier: web}\nzones: [a, b]",
		"modules/x/site/agent_input_aws.yaml":    "size: 2",
		"modules/x/site/agent_input_google.yaml": "size: 3",
		"modules/x/site/outputs.tf":              "output \"key\" {\nvalue = 1\nsensitive = true\n}\noutput \"brief\" {\nvalue = 1\nephemeral = true\n}",
		"config/app/cdn.yaml":                    "prefix: own",
	}))
	wantHCL(t, result.Files["main.tf"], `
module "web" {
  source = "./modules/x/site"
  prefix = "qa-app-web"
  account = "012345678901"
  choice = (
    true ?
    1 : 2
  )
  commented = [] # none yet
  inside = "https://${module.cdn.url}/"
  labels = {
    "app.io/tier" = "web"
    "for" = "x"
    team = "mine"
  }
  linked = module.cdn.url
  nested = [(<<EOT
app
EOT
  )]
  size = 2
  text = "$${not} code"
  zones = ["c", null]
}
output "web__key" {
  value = module.web.key
  sensitive = true
}
module "cdn" {
  source = "./modules/x/cache"
  prefix = "own"
}`)
}

func TestInputsFitTheirVariables(t *testing.T) {
	result := mustRender(t, withInputs(t, config.TypeTerraform,
		"{a: 1.30, b: 0.50, c: '{{ .toutput.network.zones[eu-1] }}', d: '{{ .toutput.network.subnets[0-1] }}', e: '{{ .toutput.network.subnets[0-1] }}'}",
		files{"modules/x/site/variables.tf": `
variable "a" { type = string }
variable "b" { type = number }
variable "c" { type = map(any) }
variable "d" { type = list(string) }
variable "e" {}`}))
	wantHCL(t, result.Files["main.tf"], "a = \"1.30\"\nb = 0.50\nc = {\nids = [7]\n}\nd = [\"a\", \"b\"]\n"+`e = "\"a\",\"b\""`)
}

func TestExternalModule(t *testing.T) {
	result := mustRender(t, lastStep(t, "- {name: app, type: terraform, modules: [{name: own, source: 'git::https://example.org/m.git?depth=1', version: v2, inputs: {v: 1.10}}]}", nil))
	wantHCL(t, result.Files["main.tf"], "source = \"git::https://example.org/m.git?depth=1&ref=v2\"\nprefix = \"qa-app-own\"\nv = \"1.10\"\n}")
}

func TestUndeclaredOutputOfOwnStepIsAWarning(t *testing.T) {
	result := mustRender(t, withInputs(t, config.TypeTerraform, "a: '{{ .toutput.cache.uri }}'", cacheModule))
	if !strings.Contains(result.Warnings.Error(), `did you mean "url"`) {
		t.Errorf("got %v", result.Warnings)
	}
}

func requires(entries string) string {
	return "terraform {\nrequired_providers {\n" + entries + "\n}\n}"
}

func TestBackendBlock(t *testing.T) {
	for base, want := range map[string]string{
		"":                                  "terraform {\nbackend \"s3\" {}\nrequired_providers {\n}\n}",
		"terraform {}":                      "terraform {\nbackend \"s3\" {}\nrequired_providers {\n}\n}",
		"terraform {\ncloud {}\n}":          "terraform {\nbackend \"s3\" {}\nrequired_providers {\n}\n}",
		"terraform {\nbackend \"pg\" {}\n}": "terraform {\nbackend \"s3\" {}\nrequired_providers {\n}\n}",
		"terraform {\r\nbackend \"TYPE\" { encrypt = true }\r\n}": "terraform {\nbackend \"s3\" { encrypt = true }\nrequired_providers {\n}\n}",
		`terraform { required_version = ">= 1.6" }`:               "required_version = \">= 1.6\"\nbackend \"s3\" {}",
	} {
		wantHCL(t, mustRender(t, withInputs(t, config.TypeTerraform, "", files{"providers/base.tf": base})).Files["provider.tf"], want)
	}
}

func TestRequiredProviders(t *testing.T) {
	in := withInputs(t, config.TypeTerraform, "", files{
		"providers/base.tf":           requires(`time = "~> 0.9"`),
		"modules/x/site/versions.tf":  requires(`aws = { source = "hashicorp/aws", version = "6.1.0", configuration_aliases = [aws.us] }`),
		"modules/x/cache/versions.tf": requires("aws = { version = \">= 5\" }\ntls = { source = \"hashicorp/tls\" }"),
	})
	if diff := cmp.Diff([]string{"base.tf", "aws.tf", "tls.tf"}, ProviderFiles(in.Modules)); diff != "" {
		t.Error(diff)
	}
	wantHCL(t, mustRender(t, in).Files["provider.tf"], `required_providers {
  aws = {
    source = "hashicorp/aws"
    version = "6.1.0, >= 5"
  }
  time = {
    version = "~> 0.9"
  }
  tls = {
    source = "hashicorp/tls"
  }
}`)
	for other, want := range map[string]string{
		`aws = "6.2.0"`:                  `no version of provider aws fits both "6.1.0" in modules/x/site/versions.tf:3 and "6.2.0"`,
		`aws = "< 6"`:                    "no version of provider aws",
		`aws = { source = "other/aws" }`: "separate steps",
	} {
		_, mistakes := Needs(withInputs(t, config.TypeTerraform, "", files{"modules/x/site/versions.tf": requires(`aws = "6.1.0"`), "modules/x/cache/versions.tf": requires(other)}))
		if !strings.Contains(mistakes.Error(), want) {
			t.Errorf("%s: got %q, want %q", other, mistakes, want)
		}
	}
}

func TestProviderSettings(t *testing.T) {
	result := mustRender(t, lastStep(t, `- name: app
  type: terraform
  modules: [{name: web, source: x/site}]
  provider:
    inputs: {context: "{{ .step.name }}", contxt: x}
    aws:
      default_tags: {tags: {Team: 007, '"a/b"': "${x}", Size: 3}}
      ignore_tags: {keys: []}
    kubernetes: {ignore_labels: [b], ignore_annotations: [c]}
provider:
  aws:
    default_tags: {tags: {Lost: x}}
    ignore_tags: {keys: [Seen]}
    endpoints: {s3: "http://localhost"}
`, files{
		"modules/x/site/versions.tf": requires("aws = {}\nkubernetes = {}"),
		"providers/aws.tf":           "provider \"aws\" {\ndefault_tags { tags = { Kept = var.x, Team = \"old\" } }\n}\nprovider \"aws\" { region = \"us-east-1\" }",
		"providers/kubernetes.tf":    "variable \"context\" {}\nprovider \"kubernetes\" {\nignore_labels = [\n\"a\", # why\n]\nignore_annotations = var.notes\n}",
	}))
	wantHCL(t, result.Files["provider.tf"], `
provider "aws" {
  default_tags {
    tags = {
      Kept = var.x
      Size = "3"
      Team = "007"
      "a/b" = "$${x}"
    }
  }
  ignore_tags {
    keys = ["Seen"]
  }
  endpoints {
    s3 = "http://localhost"
  }
}
provider "aws" {
  region = "us-east-1"
  default_tags {
    tags = {
      Size = "3"
      Team = "007"
      "a/b" = "$${x}"
    }
  }
  ignore_tags {
    keys = ["Seen"]
  }
}
variable "context" {
  default = "app"
}
provider "kubernetes" {
  ignore_labels = ["a", "b"]
  ignore_annotations = concat(var.notes, ["c"])
}`)
	if len(result.Warnings) != 1 || !strings.Contains(result.Warnings.Error(), `did you mean "context"`) {
		t.Errorf("got %v", result.Warnings)
	}
}

func TestIncludedFiles(t *testing.T) {
	got := mustRender(t, withInputs(t, config.TypeTerraform, "", files{
		"ca-certificates/a.pem":           "pem",
		"config/app/include/a.tf":         "\uFEFFlocals {\r\n  a = [{{ .toutput.network.subnets[0-1] }}]\r\n}\r\n",
		"config/app/include/d/b.yml":      "a:   {{ .step.name }}\n",
		"config/app/include/d/c.yaml":     "%{ if x }: {{`{{ y }}`}}",
		"config/app/include/d/install.sh": "{{ .step.name }}",
	})).Files
	delete(got, "main.tf")
	delete(got, "provider.tf")
	want := bundle.Files{
		"ca-certificates/a.pem": {Content: []byte("pem")},
		"a.tf":                  {Content: []byte("locals {\r\n  a = [\"a\", \"b\"]\r\n}\r\n")},
		"d/b.yml":               {Content: []byte("a:   app\n")},
		"d/c.yaml":              {Content: []byte("%{ if x }: {{ y }}")},
		"d/install.sh":          {Content: []byte("{{ .step.name }}"), Executable: true},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestEngineStep(t *testing.T) {
	result := mustRender(t, lastStep(t, `- {name: e, type: engine, settings: {host: "{{ .toutput.network.id }}"}, modules: [{name: m, source: x/site, inputs: {b: "x\n{{ .step.name }}", c: ~}}]}`,
		files{"modules/x/site/agent_input.yaml": "{a: 1.10, c: 1}", "config/e/include/x.txt": ""}))
	if got := string(result.Files["m.json"].Content) + string(result.Settings); got != `{"a":1.10,"b":"x\ne"}`+"\n"+`{"host":"net-1"}` {
		t.Errorf("got %s", got)
	}
	if names := slices.Sorted(maps.Keys(result.Files)); !slices.Equal(names, []string{"m.json", "x.txt"}) {
		t.Errorf("got %v", names)
	}
}

func TestContent(t *testing.T) {
	const inputs = "a: '{{ .agent.version.base.lan }}'\nb: {x: 1, y: 2}\n"
	for _, stepType := range []string{config.TypeTerraform, config.TypeArgoCD, "engine"} {
		first := mustRender(t, withInputs(t, stepType, inputs, nil))
		if reordered := mustRender(t, withInputs(t, stepType, "b: {y: 2, x: 1}\na: '{{ .agent.version.base.lan }}'", nil)); !cmp.Equal(first, reordered) {
			t.Errorf("%s: the order of keys counts: %s", stepType, cmp.Diff(first, reordered))
		}
		in := withInputs(t, stepType, inputs, nil)
		in.Versions[in.Config.Steps[0].Modules[0]] = "v2.0.0"
		web := in.Modules["web"]
		web.Location.ModuleSource, web.Location.RepoURL, web.Location.TargetRevision = "mirror", "mirror", "v2.0.0"
		in.Modules["web"] = web
		if released := mustRender(t, in); !bytes.Equal(first.Content, released.Content) || cmp.Equal(first.Files, released.Files) {
			t.Errorf("%s: a release must change the files and not the content", stepType)
		}
		for _, changed := range []Input{withInputs(t, stepType, inputs+"c: 1", nil), withInputs(t, stepType, inputs, files{"config/app/include/x": ""})} {
			if bytes.Equal(first.Content, mustRender(t, changed).Content) {
				t.Errorf("%s: a change left the content as it was", stepType)
			}
		}
	}
}

func TestBackendConf(t *testing.T) {
	if got, want := string(BackendConf(map[string]string{"path": `C:\"${x}"`, "bucket": "b"})), `bucket="b"`+"\n"+`path="C:\\\"$${x}\""`+"\n"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
