package project

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestRoots(t *testing.T) {
	worktree := files{"../nyl.toml": "", "ops/nyl.toml": "", "ops/a/b/x": "", "other/x": "", "ops/sub/.git": "gitdir: elsewhere", "link": "->ops/a", "../bare/x": ""}.enter(t)
	for dir, want := range map[string][2]string{"other": {".", "."}, "ops/a/b": {"ops", "."}, "link": {"ops", "."}, "ops/sub": {"ops/sub", "ops/sub"}} {
		p, _ := Load(dir)
		same(t, [2]string{p.Root, p.Worktree}, [2]string{filepath.Join(worktree, want[0]), filepath.Join(worktree, want[1])})
	}
	if p, mistakes := Load("nowhere"); p != nil || mistakes.Err() == nil {
		t.Errorf("got %v, %v", p, mistakes)
	}
}

func TestDiscovery(t *testing.T) {
	files{
		"ops/nyl.toml":             "",
		"ops/env.yml":              environment("dev", ""),
		"ops/deep/er/two.yaml":     "---\n" + unit("b", "") + "apiVersion: v1\nkind: Secret\nx: !Ref y\n---\n" + unit("a", ""),
		"ops/again.yaml":           "->deep/er/two.yaml",
		"ops/linked.yaml":          "->../shared.yaml",
		"shared.yaml":              unit("c", ""),
		"ops/dangling.yaml":        "->nothing",
		"ops/chart/templates.yaml": "{{- if .Values.Terraform }}\nannotations: {infra.argocd.io/reconcile: now}\n",
		"ops/flux.yaml":            written("infra.contrib.fluxcd.io/v1alpha2", "Terraform", "x", ""),
		"ops/release.yaml":         written("k8s.gitops.nyl/v1", "Release", "x", ""),
		"ops/.hidden/x.yaml":       unit("x", ""),
		"ops/x.txt":                unit("x", ""),
		"ops/nested/nyl.toml":      "",
		"ops/nested/x.yaml":        unit("x", ""),
		"ops/clone/.git":           "",
		"ops/clone/x.yaml":         unit("x", ""),
		"x.yaml":                   unit("x", ""),
	}.enter(t)
	t.Chdir("ops/deep")
	p, err := load(".")
	expect.OK(t, err)
	same(t, unitNames(p.Environments[0].Units), "a b c")
	same(t, p.Documents, []string{"ops/deep/er/two.yaml", "ops/env.yml", "shared.yaml"})
	same(t, p.Environments[0].Pos.String(), "../env.yml:3")
}

func TestLinksWithinTheWorktreePass(t *testing.T) {
	app := sound(t, files{
		"a[1]/nyl.toml": "", "a[1]/infra": "->../real", "real/main.tf": "", "real/.terraform/providers/p": "->/",
		"a[1]/a.yaml": environment("dev", "") + unit("app", "files: ['infra/**']"),
	}, "a[1]").Unit("app")
	same(t, app.Files, texts(`a\[1\]/infra/**`))
}

func TestMistakesOfTheProject(t *testing.T) {
	app, dev := unit("app", ""), environment("dev", "")
	for name, test := range map[string]struct{ text, want string }{
		"no YAML":          {strings.Replace(app, "infra}, }", "infra}", 1), "a.yaml:4: not valid YAML"},
		"no text":          {app + "# \xff", "not UTF-8"},
		"too large":        {app + strings.Repeat("#\n", 3<<20), "larger than 4 MiB"},
		"kind":             {strings.Replace(app, "OpenTofu", "Opentofu", 1), `a.yaml:2: terrace has no kind "Opentofu"`},
		"no kind":          {strings.Replace(app, "kind: OpenTofu\n", "", 1), "has no kind"},
		"version":          {strings.Replace(app, "/v1", "/v2", 1), "a.yaml:1: unknown apiVersion"},
		"group":            {strings.Replace(app, "units.", "unit.", 1), "write " + UnitsAPI},
		"key":              {strings.Replace(app, "apiVersion", "apiversion", 1), `did you mean "apiVersion"?`},
		"no apiVersion":    {strings.SplitN(app, "\n", 2)[1], "has no apiVersion"},
		"list":             {"kind: List\nitems: [{apiVersion: " + UnitsAPI + ", metadata: {}, spec: {}}]", "an item of a list"},
		"no separator":     {strings.Replace(dev, "---\n", "spec: {}\n", 1), "already set on line 4"},
		"no spec":          {strings.Split(app, "spec")[0], "has no spec"},
		"name":             {unit("../a", ""), `a.yaml:3: name cannot be "../a"`},
		"namespace":        {unit("a, namespace: b", ""), `unknown key "namespace"`},
		"templated label":  {unit("a, labels: {b: '{{ values.b }}'}", ""), "cannot hold a template"},
		"unselected":       {unit("a", "timeot: '{{ values.t }}'"), `did you mean "timeout"?`},
		"empty label":      {environment("a", "unitSelector: {matchLabels: {b: null}}"), "has no value"},
		"selector":         {environment("a", "unitSelector: {matchlabels: {}}"), `did you mean "matchLabels"?`},
		"two environments": {dev + environment("DEV", ""), `a.yaml:8: the Environment "DEV" is already declared at a.yaml:3`},
		"one bucket":       {environment("production-eu", "role: a") + environment("production-us", "role: b"), "would share a bucket"},
		"name as prefix":   {environment("a_b", ""), "a.yaml:3: the prefix"},
		"steps":            {environment("a", "steps: []"), `unknown key "steps"`},
		"nyl's state":      {environment("a", "state: {}"), "does not have nyl's field state"},
		"notification":     {environment("a", "notifications: [{name: ops}]"), "a.yaml:4: the notification names no notifier"},
		"repository":       {written(ProjectAPI, "GitRepository", "a", "repoURL: 'https://a:hunter2@example.org'"), "holds a password"},
	} {
		t.Run(name, func(t *testing.T) {
			refused(t, files{"a.yaml": test.text}, test.want)
			if _, mistakes := Load("."); mistakes.Err() == nil {
				t.Error("the mistake is not the project's")
			}
		})
	}
	refused(t, files{"../far.yaml": app, "a.yaml": "->../far.yaml"}, "outside the worktree")
}

func TestEnvironmentFields(t *testing.T) {
	e := sound(t, files{"ops/nyl.toml": "", "ops/terrace.lock": "pins", "ops/ca-certificates/own.pem": "pem", "ops/config/x": "", "ops/a.yaml": environment("dev", `
  prefix: Acme, cloud: aws, role: arn, cloudSettings: {region: eu}, account: 012345678901, plugins: {aws: "~> 1.2"},
  notifications: [{name: ops, slack: {token: "{{ .output-custom.slack }}"}}], baseImageSource: image, baseImageVersion: 1.10,
  secretStore: {kubernetes: {context: a, cluster: b, argocdNamespace: c}}`)}, "ops")
	c := e.Config
	same(t, e.Store, Store{true, "a", "b", "c"})
	same(t, []string{c.Prefix, c.Cloud.Value, c.Role.Value, string(c.CloudSettings.JSON()), c.Account.Value, c.Plugins["aws"].Value, c.Notifications[0].Plugin.Value, c.Image.Source.Value, c.Image.Version.Value},
		[]string{"acme", "aws", "arn", `{"region":"eu"}`, "012345678901", "~> 1.2", "slack", "image", "1.10"})
	same(t, c.Parameters(), []string{"slack"})
	same(t, fmt.Sprintf("%s %s %d %s", c.Tree.Files[config.LockFile].Content, c.Certificates["own.pem"].Content, len(c.Tree.Files), c.Tree.Name(config.LockFile)), "pins pem 2 ops/terrace.lock")

	bare := sound(t, files{"a.yaml": environment("dev", "") + environment("a", "prefix: x, account: 1") + environment("b", "prefix: x, account: 2")})
	same(t, bare.Store, Store{})
}

func TestSelection(t *testing.T) {
	files{"a.yaml": environment("prod", "unitSelector: {matchLabels: {stage: prod, tier: '1'}}") + environment("dev", "unitSelector: {matchLabels: {stage: dev}}") +
		unit("app, labels: {stage: prod, tier: 1, team: a}", "workspace: p") + unit("app, labels: {stage: dev}", "workspace: d") + unit("half, labels: {stage: prod}", "")}.enter(t)
	p, mistakes := Load(".")
	expect.OK(t, mistakes.Err())
	same(t, mistakes.Warnings()[0].Message, `no environment selects unit "half"`)
	for name, want := range map[string]string{"dev": "d", "prod": "p"} {
		e, err := p.Environment(name)
		expect.OK(t, err)
		same(t, []string{unitNames(e.Units), e.Unit("app").Workspace, e.Config.Prefix}, []string{"app", want, name})
	}
	for name, want := range map[string]string{"": "several environments: dev, prod", "prd": `did you mean "prod"?`} {
		if _, err := p.Environment(name); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v", name, err)
		}
	}
	expect.OK(t, os.WriteFile("a.yaml", []byte(environment("dev", "")), 0o644))
	p, _ = Load(".")
	if e, err := p.Environment(""); err != nil || e.Name != "dev" {
		t.Errorf("got %v, %v", e, err)
	}
	refused(t, files{"a.yaml": environment("dev", "") + unit("app", ""), "b.yaml": controller("App", "")}, `b.yaml:3: the unit "App" is already declared at a.yaml:8`)
}

func TestMistakesReachOnlyTheEnvironmentsThatNeedThem(t *testing.T) {
	var environments string
	for _, name := range []string{"a", "b", "c"} {
		environments += environment(name, "unitSelector: {matchLabels: {in: "+name+"}}")
	}
	for spec, want := range map[string]string{
		"attestations: [{name: ok, from: external}, {nam: fast, from: external}]": `unit "y" of environment "b" has a mistake at y.yaml:4`,
		"variables: {v: {fromUnit: {unit: x, environment: a, output: o}}}":        "x needs b/y (x.yaml:4), b/y needs x (y.yaml:4)",
	} {
		files{
			"env.yaml": environments + unit("z, labels: {in: c}", ""), "y.yaml": unit("y, labels: {in: b}", spec),
			"x.yaml": unit("x, labels: {in: a}", "dependsOn: [{unit: y, environment: b}], outputs: {o: {type: string}}"),
		}.enter(t)
		p, mistakes := Load(".")
		a, b, c := p.Environments[0].Mistakes, p.Environments[1].Mistakes, p.Environments[2].Mistakes
		if len(mistakes) > 0 || !strings.Contains(a.Error(), want) || len(b) != 1 || len(c) > 0 {
			t.Errorf("project: %v\na: %v\nb: %v\nc: %v", mistakes, a, b, c)
		}
	}
}
