package pipelines

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

type files = map[string]string

// gone removes a file or a folder.
const gone = "(gone)"

// discoveryCase is two commits, which real Terragrunt reads.
type discoveryCase struct {
	name       string
	base, head files
	selection  Selection
	// want has each unit's path, kind and first cause, in their order. fails has the phrases of an error.
	want, fails []string
	// remaining, if given, are the units whose states a deleted one is compared with.
	remaining []string
}

func (c discoveryCase) run(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t)
	for _, commit := range []files{c.base, c.head} {
		for name, text := range commit {
			target, isLink := strings.CutPrefix(text, "-> ")
			switch {
			case text == gone:
				repo.Remove(name)
			case isLink:
				repo.Symlink(name, target)
			default:
				repo.Write(files{name: text})
			}
		}
		repo.Git("add", "--all")
		repo.Git("commit", "--quiet", "--allow-empty", "--message", "change")
	}
	env := append(testkit.TofuEnv(t), "TG_NO_HIDDEN=true", "TG_QUEUE_CONSTRUCT_AS=apply")
	project, err := Open(t.Context(), Request{Dir: repo.Dir, Home: t.TempDir(), Selection: c.selection, Env: env})
	expect.OK(t, err)
	changes, err := project.Compare(t.Context(), Access{}, repo.Git("rev-parse", "HEAD~1"))
	if c.fails != nil {
		expect.Error(t, err, c.fails...)
		return
	}
	expect.OK(t, err)
	var got []string
	for _, change := range changes.Units {
		line := fmt.Sprint(change.Path, " ", change.Kind, " ", change.Reasons[0].Cause)
		if change.tree.exclusion(change.Path, "apply") != "" {
			line += " excluded"
		}
		got = append(got, line)
	}
	expect.Equal(t, "the units", got, c.want)
	if c.remaining != nil {
		var remaining []string
		for _, u := range project.Remaining() {
			remaining = append(remaining, u.Name)
		}
		expect.Equal(t, "the remaining units", remaining, c.remaining)
	}
}

func runDiscoveryCases(t *testing.T, cases []discoveryCase) {
	t.Setenv("PATH", filepath.Dir(testkit.Program(t, "terragrunt"))+":"+os.Getenv("PATH"))
	for _, c := range cases {
		t.Run(c.name, c.run)
	}
}

func needs(paths ...string) string {
	return fmt.Sprintf("dependencies { paths = [\"%s\"] }\n", strings.Join(paths, `", "`))
}

func excluded(condition string, withDependencies bool) string {
	return fmt.Sprintf("exclude {\nif = %s\nactions = [\"all\"]\nexclude_dependencies = %t\n}\n", condition, withDependencies)
}

func TestWhatTerragruntCannotReadFailsOnlyAtHead(t *testing.T) {
	cycle := files{"a/terragrunt.hcl": needs("../b"), "b/terragrunt.hcl": needs("../a"), "c/terragrunt.hcl": ""}
	runDiscoveryCases(t, []discoveryCase{
		{name: "a cycle", head: cycle, fails: []string{"cycle"}},
		{name: "a mistake", head: files{"a/terragrunt.hcl": "locals { x = nothing() }"}, fails: []string{"a/terragrunt.hcl:1", "nothing"}},
		{name: "a mistake in JSON", head: files{"a/terragrunt.hcl.json": `{"locals": {"x": "${nothing()}"}}`}, fails: []string{"a/terragrunt.hcl.json: ", "nothing"}},
		{name: "a dependency without a path", head: files{"a/terragrunt.hcl": `dependency "x" { config_path = "" }`}, fails: []string{`dependency "x" in "a"`}},
		{name: "a link that breaks", base: files{"a/terragrunt.hcl": "-> ../x.txt", "x.txt": ""}, head: files{"x.txt": gone}, fails: []string{"this link leads to no file"}},
		{name: "no JSON", head: files{"a/terragrunt.hcl.json": `{"locals": `}, fails: []string{"a/terragrunt.hcl.json: "}},
		{name: "two files of one unit", head: files{"a/terragrunt.hcl.json": "{}", "a/terragrunt.hcl": ""}, fails: []string{"remove one of them"}},
		{name: "a deleted dependency", base: files{"a/terragrunt.hcl": needs("../b"), "b/terragrunt.hcl": "", "b/x": ""}, head: files{"b/terragrunt.hcl": gone}, fails: []string{"b, which is deleted"}},
		{name: "a stack without its source", head: files{"s/" + stackFile: stackUnit("a", "1")}, fails: []string{"the stack s of", "cannot be generated"}},
		{
			name: "a stack without its source, which a filter does not list", fails: []string{"the stack s of", "cannot be generated"},
			head: files{"s/" + stackFile: stackUnit("a", "1"), ".terragrunt-filters": "type=unit"},
		},
		{name: "an earlier cycle", base: cycle, head: files{"a/terragrunt.hcl": "", "b": gone}, want: []string{"a changed own_file", "b deleted own_file"}},
		{
			name: "an earlier mistake", want: []string{"a changed may_read"}, head: files{"data/x.hcl": gone},
			base: files{"a/terragrunt.hcl": `locals { x = fileexists(format("%v", "../data/x.hcl")) ? nothing() : 1 }`, "data/x.hcl": "", "b/terragrunt.hcl": ""},
		},
	})
}

func TestWhichFoldersAreUnits(t *testing.T) {
	const source = "terraform { source = \"../module\" }\n"
	runDiscoveryCases(t, []discoveryCase{
		{
			name: "hidden, read and included ones", want: []string{".hidden/a added own_file", "b added own_file", "both added own_file", "c added own_file", "live/d added own_file"},
			head: files{
				".hidden/a/terragrunt.hcl": `locals { x = [read_terragrunt_config("../../read"), read_terragrunt_config("../../both")] }`, "read/terragrunt.hcl": "inputs = {}",
				"b/terragrunt.hcl": `include { path = "../both/terragrunt.hcl" }`, "both/terragrunt.hcl": "", "both/main.tf": "",
				"c/terragrunt.hcl": `include { path = "../shared/terragrunt.hcl" }`, "shared/terragrunt.hcl": source,
				"live/d/terragrunt.hcl": `include { path = find_in_parent_folders() }`, "live/terragrunt.hcl": source,
			},
		},
		{
			name: "a parent that is renamed", want: []string{"a changed own_file"},
			base: files{"terragrunt.hcl": "", "a/terragrunt.hcl": `include { path = find_in_parent_folders() }`},
			head: files{"terragrunt.hcl": gone, "root.hcl": "", "a/terragrunt.hcl": `include { path = "../root.hcl" }`},
		},
		{
			name: "JSON", want: []string{"off added own_file excluded", "z changed own_file", "a changed included_file", "old deleted own_file"},
			base: files{
				"a/terragrunt.hcl.json": `{"include": {"path": "../x/root.hcl"}, "locals": {"//": "", "to": {"a \"b\"": ["z"]}},
					"dependency": {"z": [{"config_path": "../${local.to[\"a \\\"b\\\"\"][0]}"}]}, "inputs": {"x": "${dependency.z.outputs.x}"}}`,
				"x/root.hcl": "", "z/terragrunt.hcl": "", "old/terragrunt.hcl.json": "{}",
			},
			head: files{
				"x/root.hcl": "#", "z/terragrunt.hcl": gone, "z/terragrunt.hcl.json": `{"terraform": {"before_hook": {}}}`, "old": gone,
				"off/terragrunt.hcl.json": `{"exclude": {"if": "${1 < 2}", "actions": ["all"]}}`,
			},
		},
		{
			name: "a source that an include works out", want: []string{"live/a changed module_file"}, head: files{"modules/a/new.txt": ""},
			base: files{
				"root.hcl": `terraform { source = "../../modules//${lower(basename(get_terragrunt_dir()))}" }`, "modules/a/main.tf": "", "modules/b/main.tf": "",
				"live/a/terragrunt.hcl": `include { path = "../../root.hcl" }`, "live/b/terragrunt.hcl": `include { path = "../../root.hcl" }`,
			},
		},
	})
}

func TestExcludedUnitsAreNotDeletedAndCatchUp(t *testing.T) {
	three := files{"a/terragrunt.hcl": "", "b/terragrunt.hcl": "", "c/terragrunt.hcl": ""}
	runDiscoveryCases(t, []discoveryCase{
		{name: "by files", base: three, head: files{".terragrunt-excludes": "a", ".terragrunt-filters": "!./b", "a/x": "", "b/x": "", "c/x": ""}, want: []string{"c changed own_file"}},
		{
			name: "by a block", base: three, head: files{"a/terragrunt.hcl": needs("../b") + excluded("true", true), "b/x": "", "c/x": ""},
			want: []string{"b changed own_file excluded", "a changed own_file excluded", "c changed own_file"},
		},
		{
			name: "no longer", want: []string{"b changed no_longer_excluded", "a changed own_file", "c added own_file"},
			base: files{"a/terragrunt.hcl": needs("../b") + excluded("true", true), "b/terragrunt.hcl": "", "c/terragrunt.hcl": "", ".terragrunt-excludes": "c"},
			head: files{"a/terragrunt.hcl": needs("../b"), ".terragrunt-excludes": gone},
		},
	})
}

func stackUnit(name, value string) string {
	return fmt.Sprintf("unit %q {\nsource = \"../template\"\npath = %[1]q\nvalues = { x = %s, root = get_repo_root() }\n}\n", name, value)
}

func TestTheUnitsOfStacksAreCompared(t *testing.T) {
	const s, generated = "s/" + stackFile, "s/.terragrunt-stack/"
	before := stackUnit("a", "1") + stackUnit("b", "1") + stackUnit("same", "1")
	after := stackUnit("a", "2") + stackUnit("c", "1") + stackUnit("same", "1")
	compared := []string{generated + "a changed own_file", generated + "c added own_file", generated + "b deleted own_file"}
	base := func(filters string) files {
		return files{s: before, "template/terragrunt.hcl": "inputs = { x = values.x }", ".terragrunt-excludes": "template", ".terragrunt-filters": filters}
	}
	runDiscoveryCases(t, []discoveryCase{
		{name: "changed", base: base(""), head: files{s: after}, want: compared},
		{name: "with a filter that lists no stack", base: base("type=unit"), head: files{s: after}, want: compared},
		{name: "no longer generated", base: base(""), head: files{".terragrunt-filters": "!./s | type=stack"}},
		{name: "excluded", base: base(""), head: files{".terragrunt-excludes": "template\ns/**"}},
		{
			name: "removed", base: base(""), remaining: []string{"off"},
			head: files{"s": gone, "off/terragrunt.hcl": "inputs = { x = try(values.x, 1), y = false ? values.y : 1 }", ".terragrunt-excludes": "template\noff"},
			want: []string{generated + "a deleted own_file", generated + "b deleted own_file", generated + "same deleted own_file"},
		},
		{
			name: "moved", base: base(""), head: files{"s": gone, "t/" + stackFile: stackUnit("a", "1")},
			want: []string{"t/.terragrunt-stack/a added own_file", generated + "a deleted own_file", generated + "b deleted own_file", generated + "same deleted own_file"},
		},
	})
}

func TestSelectionWidensAndNarrowsARun(t *testing.T) {
	base := files{"net/terragrunt.hcl": "", "app/db/terragrunt.hcl": needs("../../net"), "app/web/terragrunt.hcl": needs("../db"), "other/terragrunt.hcl": ""}
	cases := []discoveryCase{
		{name: "dependents", selection: Selection{Dependents: true}, want: []string{"net changed own_file", "app/db changed dependency", "app/web changed dependency"}},
		{name: "all of a filter", selection: Selection{All: true, Filters: []string{"app/*"}}, want: []string{"app/db changed all", "app/web changed all"}},
		{name: "a filter of nothing", selection: Selection{Filters: []string{"typo"}}, fails: []string{"--filter typo matches no unit"}},
	}
	for i := range cases {
		cases[i].base, cases[i].head = base, files{"net/x": ""}
	}
	runDiscoveryCases(t, cases)
}
