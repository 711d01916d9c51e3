package worker_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

const (
	pathOutput = `output "all" { value = path.module }`
	rootOutput = `output "all" { value = module.app.all }`
	// absent is a repository that cannot be cloned.
	absent = "git::https://modules.invalid/lib.git//modules/app?ref="
)

var reaching = tree{
	"modules/app/main.tf": `
module "inner"   { source = "./inner" }
module "sibling" { source = "../sibling" }
output "all" {
  value = [path.module, module.inner.all, module.sibling.all, file("${path.module}/linked.txt"), file("${path.module}/../shared/note.txt")]
}`,
	"modules/app/inner/main.tf": pathOutput,
	"modules/app/linked.txt":    "-> ../shared/note.txt",
	"modules/sibling/main.tf":   pathOutput,
	"modules/shared/note.txt":   "shared",
}

// byHand applies the step's files without terrace, and returns the output "all".
func (s *step) byHand() string {
	dir := s.t.TempDir()
	expect.OK(s.t, bundle.WriteFiles(dir, s.spec.Files))
	runIn(s.t, dir, s.tool(), "init")
	runIn(s.t, dir, s.tool(), "apply", "-auto-approve")
	return strings.TrimSpace(runIn(s.t, dir, s.tool(), "output", "-json", "all"))
}

func TestModulePathsAreThoseOfARealInit(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		whole, alone := tree{"main.tf": pathOutput}, tree{"modules/alone/main.tf": pathOutput}
		url, wholeURL, local := reaching.repository(t), whole.repository(t), alone.write(t, t.TempDir())
		s.set(`output "all" { value = [module.app.all, module.twin.all, module.whole.all, module.alone.all] }`,
			reaching.module("app", url+"//modules/app?ref=v1", "modules/app"),
			reaching.module("twin", url+"//modules/sibling?ref=v1", "modules/sibling"),
			whole.module("whole", wholeURL+"?ref=v1", "."),
			alone.module("alone", local+"/modules/alone", "modules/alone"))
		want := s.byHand()
		contains(t, want, ".terraform/modules/app/modules/app/inner")

		for _, origin := range []string{url, wholeURL, local} {
			expect.OK(t, os.RemoveAll(strings.TrimPrefix(origin, "git::file://")))
		}
		expect.Equal(t, "paths", string(s.apply()["all"].Value), want)
		expect.Equal(t, "main.tf", read(t, s.path("main.tf")), string(s.spec.Files["main.tf"].Content))
	})
}

func TestEveryKindOfSourceComesFromTheBundle(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		sources := map[string]string{
			"relative":  "../nowhere/modules/app",
			"dotted":    "./nowhere/modules/app",
			"absolute":  filepath.Join(s.home, "nowhere/modules/app"),
			"shorthand": "github.com/example/lib//modules/app?ref=v1",
			"scp":       "git@modules.invalid:example/lib.git//modules/app?ref=v1",
		}
		var modules []bundle.Module
		var outputs string
		for name, source := range sources {
			modules = append(modules, reaching.module(name, source, "modules/app"))
			outputs += fmt.Sprintf("output %q { value = module.%s.all }\n", name, name)
		}
		s.set(outputs, modules...)
		applied := s.apply()
		for name := range sources {
			home := ".terraform/modules/" + name + "/modules/"
			want, _ := json.Marshal([]string{home + "app", home + "app/inner", home + "sibling", "shared", "shared"})
			expect.Equal(t, name, string(applied[name].Value), string(want))
		}
		expect.Equal(t, "second plan is empty", s.plan().Empty(), true)
		s.wantInit(false)
	})
}

func TestInitFetchesWhatIsNotBundled(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		remote := tree{"main.tf": pathOutput}.repository(t) + "?ref=v1"
		app := tree{"modules/app/main.tf": fmt.Sprintf("module \"far\" { source = %q }\noutput \"all\" { value = module.far.all }", remote)}
		s.set(`output "all" { value = [module.app.all, module.bare.all] }`,
			app.module("app", absent+"v1", "modules/app"), bundle.Module{Name: "bare", Source: remote})
		expect.Equal(t, "paths", string(s.apply()["all"].Value), `[".terraform/modules/app.far",".terraform/modules/bare"]`)

		s.set(`output "all" { value = [module.app.all, module.bare.all] }`,
			app.module("app", absent+"v2", "modules/app"), bundle.Module{Name: "bare", Source: remote})
		expect.Equal(t, "plan after a new ref is empty", s.plan().Empty(), true)
		expect.Equal(t, "inits", strings.Count(s.log.String(), "successfully initialized"), 1)
		expect.Equal(t, "fetches of a module at a tag", strings.Count(s.log.String(), "for bare..."), 2)
	})
}

func TestNewRefAndInputsNeedNoInit(t *testing.T) {
	bothTools(t, func(t *testing.T, s *step) {
		s.set(rootOutput, reaching.module("app", absent+"v1", "modules/app"))
		s.apply()
		s.wantInit(true)

		s.set(rootOutput+"\nresource \"terraform_data\" \"new\" {}", reaching.module("app", absent+"v2", "modules/app"))
		s.apply()
		s.wantInit(false)
	})
}

func TestDeletedFilesAreGone(t *testing.T) {
	s := newStep(t)
	before := maps.Clone(reaching)
	before["modules/app/old.tf"] = `resource "terraform_data" "old" {}`
	s.set(rootOutput, before.module("app", absent+"v1", "modules/app"), reaching.module("dropped", absent+"v1", "modules/app"))
	s.include("extra.tf", `resource "terraform_data" "extra" {}`)
	s.include("files/deep/data.txt", "data")
	s.apply()
	tree{"stray.tf": `resource "terraform_data" "stray" {}`, "stray.auto.tfvars": "x = 1", "made-by-a-resource.txt": ""}.write(t, s.job.Dir)

	s.set(rootOutput, reaching.module("app", absent+"v2", "modules/app"))
	expect.Equal(t, "plan", s.plan().Counts().String(), "2 to destroy")
	s.wantInit(true)
	for _, name := range []string{"extra.tf", "files", "stray.tf", "stray.auto.tfvars", ".terraform/modules/dropped", ".terraform/modules/app/modules/app/old.tf"} {
		expect.Equal(t, name+" exists", exists(s.path(name)), false)
	}
	expect.Equal(t, "a resource's own file exists", exists(s.path("made-by-a-resource.txt")), true)
}

func TestDamagedFolderIsMadeAnew(t *testing.T) {
	s := newStep(t)
	s.set(rootOutput, reaching.module("app", absent+"v1", "modules/app"))
	s.apply()
	for _, lost := range []string{".terrace", ".terraform", ".terraform/modules/modules.json", ".terraform/modules/app", ".terraform/terraform.tfstate"} {
		expect.OK(t, os.RemoveAll(s.path(lost)))
		expect.Equal(t, "plan is empty without "+lost, s.plan().Empty(), true)
		s.wantInit(true)
	}
}

func TestIncludedModuleThatChangesItsCallsIsInitialised(t *testing.T) {
	s := newStep(t)
	s.set(`module "own" { source = "./own" }`)
	s.include("own/main.tf", pathOutput)
	s.plan()
	s.include("own/main.tf", `module "more" { source = "./more" }`)
	s.include("own/more/main.tf", `resource "terraform_data" "x" {}`)
	s.open()
	s.wantInit(true)
}

func TestReservedNamesAreRefused(t *testing.T) {
	for _, name := range []string{".terraform/environment", ".terrace/lock", "errored.tfstate"} {
		s := newStep(t)
		s.set("")
		s.include(name, "")
		_, err := s.tryOpen()
		expect.Error(t, err, name, "reserved")
	}
}
