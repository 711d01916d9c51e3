package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

const (
	// Each side has its own states and its own list of what it applied.
	comparedRoot = `locals {
  note = ["sh", "-c", "echo ${path_relative_to_include()} >>$COMPARED_OUT/ran"]
}
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_env("COMPARED_OUT")}/${path_relative_to_include()}/state.json" }
}
terraform {
  source = "${get_repo_root()}/modules//thing"
  before_hook "start" {
    commands = ["apply", "destroy"]
    execute  = local.note
  }
  after_hook "end" {
    commands = ["apply", "destroy"]
    execute  = local.note
  }
}
inputs = { shared = file(find_in_parent_folders("shared.txt")) }
`
	comparedModule = `variable "shared" {}
variable "value" {}
resource "terraform_data" "this" { input = "REVISION ${var.shared} ${var.value}" }
`
	comparedTemplate = `include "root" { path = find_in_parent_folders("root.hcl") }
dependencies { paths = values.needs }
exclude {
  if                   = values.excluded
  actions              = ["plan", "apply"]
  exclude_dependencies = values.with_dependencies
}
inputs = { value = values.value }
`
	comparedStack = "stack/.terragrunt-stack"
)

// The folders of generated units. Those in json have a terragrunt.hcl.json.
var comparedFolders = []string{"live", "live/deep", ".hidden", "json", comparedStack}

// generatedUnit depends only on units before it, so there is no cycle.
type generatedUnit struct {
	path  string
	value int
	needs *generatedUnit
	// byBlock, withDependencies and byFile are the ways to exclude it.
	byBlock, withDependencies, byFile bool
}

// generatedRepository is a model of one, which random edits change.
type generatedRepository struct {
	random       *rand.Rand
	units        []*generatedUnit
	shared, code int
	names        int
}

func (g *generatedRepository) newPath() string {
	g.names++
	return fmt.Sprint(comparedFolders[g.random.IntN(len(comparedFolders))], "/u", g.names)
}

func (g *generatedRepository) add() {
	u := &generatedUnit{path: g.newPath()}
	if len(g.units) > 0 && g.random.IntN(3) > 0 {
		u.needs = g.units[g.random.IntN(len(g.units))]
	}
	g.units = append(g.units, u)
}

// edit makes one change, and describes it.
func (g *generatedRepository) edit() string {
	u := g.units[g.random.IntN(len(g.units))]
	switch g.random.IntN(9) {
	case 0:
		g.add()
		return "add a unit"
	case 1:
		g.shared++
		return "change a file that all read"
	case 2:
		g.code++
		return "change the module"
	case 3:
		u.byBlock, u.withDependencies = !u.byBlock, g.random.IntN(2) == 0
		u.value++
		return "switch the exclude block of " + u.path
	case 4:
		u.byFile = !u.byFile
		u.value++
		return "switch the exclusion by file of " + u.path
	case 5, 6:
		// Nobody destroys an excluded unit, so it stays until it is included again.
		if u.byFile {
			u.byFile = false
			return "include " + u.path
		}
		if len(g.units) > 2 && g.random.IntN(2) == 0 {
			g.remove(u)
			return "delete " + u.path
		}
		from := u.path
		u.path = g.newPath()
		return "move " + from + " to " + u.path
	}
	u.value++
	return "change " + u.path
}

func (g *generatedRepository) remove(gone *generatedUnit) {
	g.units = slices.DeleteFunc(g.units, func(u *generatedUnit) bool { return u == gone })
	for _, u := range g.units {
		if u.needs == gone {
			u.needs = nil
		}
	}
}

// files returns the repository. `terragrunt run --all` overlooks units in JSON, so its copy has them in HCL.
func (g *generatedRepository) files(withJSON bool) map[string]string {
	files := map[string]string{
		".gruntwork/all.hcl":      "environment \"all\" {\n  filter { paths = [\"**\"] }\n  authentication {}\n}\n",
		".terragrunt-excludes":    "template\n",
		"root.hcl":                comparedRoot,
		"shared.txt":              strconv.Itoa(g.shared),
		"template/terragrunt.hcl": comparedTemplate,
		"modules/thing/main.tf":   strings.Replace(comparedModule, "REVISION", strconv.Itoa(g.code), 1),
	}
	for _, u := range g.units {
		needs := "[]"
		if u.needs != nil {
			needs = fmt.Sprintf(`["%s%s"]`, strings.Repeat("../", strings.Count(u.path, "/")+1), u.needs.path)
		}
		if u.byFile {
			files[".terragrunt-excludes"] += "./" + u.path + "\n"
		}
		switch folder := path.Dir(u.path); {
		case folder == comparedStack:
			files["stack/terragrunt.stack.hcl"] += fmt.Sprintf("unit %q {\n  source = \"../template\"\n  path = %[1]q\n  values = { value = %d, needs = %s, excluded = %t, with_dependencies = %t }\n}\n",
				path.Base(u.path), u.value, needs, u.byBlock, u.withDependencies)
		case folder == "json" && withJSON:
			files[u.path+"/terragrunt.hcl.json"] = fmt.Sprintf(`{"include": {"root": {"path": "../../root.hcl"}}, "dependencies": {"paths": %s}, "inputs": {"value": %d},
  "exclude": {"if": %t, "actions": ["plan", "apply"], "exclude_dependencies": %t}}`, needs, u.value, u.byBlock, u.withDependencies)
		default:
			values := strings.NewReplacer("values.needs", needs, "values.excluded", fmt.Sprint(u.byBlock), "values.with_dependencies", fmt.Sprint(u.withDependencies), "values.value", fmt.Sprint(u.value))
			files[u.path+"/terragrunt.hcl"] = values.Replace(comparedTemplate)
		}
	}
	return files
}

// dependencies has the path of each unit, with that of the one it needs or "".
func (g *generatedRepository) dependencies() map[string]string {
	needs := map[string]string{}
	for _, u := range g.units {
		needs[u.path] = cmp.Or(u.needs, &generatedUnit{}).path
	}
	return needs
}

// comparedSide is a repository that one of the two programs applies.
type comparedSide struct {
	*world
	out string
}

func newComparedSide(w *world) comparedSide {
	side := comparedSide{world: w.otherMachine(), out: w.t.TempDir()}
	side.repo = gittest.New(w.t)
	side.repo.Git("commit", "--quiet", "--allow-empty", "--message", "empty")
	side.dir = side.repo.Dir
	side.env = append(side.env, "COMPARED_OUT="+side.out, "PATH="+side.variable("PATH")+":"+filepath.Dir(testkit.Program(w.t, "terragrunt")))
	return side
}

func (s comparedSide) commit(files map[string]string) {
	s.repo.Git("rm", "-r", "--quiet", "--ignore-unmatch", ".")
	s.repo.Git("clean", "-d", "-x", "--force", "--quiet")
	s.repo.Write(files)
	s.repo.Git("add", "--all")
	s.repo.Git("commit", "--quiet", "--allow-empty", "--message", "change")
}

func (s comparedSide) terragrunt(args ...string) {
	s.t.Helper()
	cmd := exec.Command(testkit.Program(s.t, "terragrunt"), append([]string{"run", "--all", "--non-interactive", "--no-color"}, args...)...)
	cmd.Dir, cmd.Env = s.dir, s.env
	if printed, err := cmd.CombinedOutput(); err != nil {
		s.t.Fatalf("%s: %v\n%s", cmd, err, printed)
	}
}

// ran names a unit for each start and each end of an apply or a destroy since the last call, in their order.
func (s comparedSide) ran() []string {
	file := filepath.Join(s.out, "ran")
	listed, _ := os.ReadFile(file)
	s.check(os.RemoveAll(file))
	return strings.Fields(string(listed))
}

// states returns the input of the resource of each unit that has one.
func (s comparedSide) states() map[string]string {
	inputs := map[string]string{}
	s.check(fs.WalkDir(os.DirFS(s.out), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || path.Base(name) != "state.json" {
			return err
		}
		var state struct {
			Resources []struct {
				Instances []struct {
					Attributes struct{ Input struct{ Value string } }
				}
			}
		}
		s.check(json.Unmarshal([]byte(s.read(filepath.Join(s.out, name))), &state))
		for _, resource := range state.Resources {
			inputs[path.Dir(name)] = resource.Instances[0].Attributes.Input.Value
		}
		return nil
	}))
	return inputs
}

// checkOrder wants each unit finished before the one that needs it starts or, if that one is deleted, after it.
func checkOrder(t *testing.T, ran []string, needs, needsBefore map[string]string) {
	t.Helper()
	wantBefore := func(first, second string) {
		at := slices.Index(ran, second)
		if at >= 0 && slices.Contains(ran[at:], first) {
			t.Errorf("%s must finish before %s starts: %v", first, second, ran)
		}
	}
	for name, dependency := range needs {
		wantBefore(dependency, name)
	}
	for name, dependency := range needsBefore {
		if _, remains := needs[dependency]; !remains {
			wantBefore(name, dependency)
		}
	}
}

// comparedSeeds returns those of $COMPARE_SEEDS, which is a range such as 1-20. The default has every kind of unit, a move and deletions.
func comparedSeeds(t *testing.T) (first, last uint64) {
	_, err := fmt.Sscanf(cmp.Or(os.Getenv("COMPARE_SEEDS"), "8-8"), "%d-%d", &first, &last)
	expect.OK(t, err)
	return first, last
}

// One side runs what each push changes. The other destroys what is deleted by hand, and then applies everything.
func TestPipelinesEndWhereTerragruntRunAllDoes(t *testing.T) {
	t.Parallel()
	first, last := comparedSeeds(t)
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { compareWithTerragrunt(newWorld(t), seed) })
	}
}

func compareWithTerragrunt(w *world, seed uint64) {
	const units, pushes, editsInAPush = 3, 3, 3
	t, ours, theirs := w.t, newComparedSide(w), newComparedSide(w)
	model := &generatedRepository{random: rand.New(rand.NewPCG(seed, 0))}
	for range units {
		model.add()
	}
	var needsBefore map[string]string
	var destroyable []string
	for push := range pushes {
		for range editsInAPush {
			t.Logf("push %d: %s", push, model.edit())
		}
		needs := model.dependencies()
		t.Logf("push %d: units and what they need: %v", push, needs)

		var filters []string
		for _, name := range destroyable {
			if _, remains := needs[name]; !remains {
				filters = append(filters, "--filter", "./"+name)
			}
		}
		if len(filters) > 0 {
			theirs.terragrunt(append(filters, "destroy")...)
		}
		theirs.commit(model.files(false))
		theirs.terragrunt("apply")
		theirRun, want := theirs.ran(), theirs.states()

		ours.commit(model.files(true))
		ours.ok("pipelines", "run", "--apply", "--yes", "--base", "HEAD~1")
		ourRun := ours.ran()

		expect.Equal(t, "the states", ours.states(), want)
		checkOrder(t, ourRun, needs, needsBefore)
		for _, name := range ourRun {
			if !slices.Contains(theirRun, name) {
				t.Errorf("terrace ran %s, and Terragrunt only %v", name, theirRun)
			}
		}
		if push == 0 {
			expect.Equal(t, "the units of the first apply", slices.Sorted(slices.Values(ourRun)), slices.Sorted(slices.Values(theirRun)))
		}
		needsBefore, destroyable = needs, nil
		for _, u := range model.units {
			if !u.byFile {
				destroyable = append(destroyable, u.path)
			}
		}
	}
}
