package e2e

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/forgetest"
)

// seeing returns a root module whose output is what an expression sees.
func seeing(expression string) string {
	return "variable \"dir\" { default = \"\" }\noutput \"value\" { value = tostring(" + expression + ") }\n"
}

func TestAUnitSeesTheFilesThatItWouldSeeByHand(t *testing.T) {
	w := newUnitWorld(t)
	w.env = append(w.env, "TERRACE_HOME="+filepath.Dir(w.dir))
	w.write("users/ann.yaml", "")
	w.write("shared/size", "large")
	w.write("teams/a.txt", "")
	w.write("listed/main.tf", seeing(`length(fileset("${path.module}/../users", "*.yaml"))`))
	w.write("tried/main.tf", "module \"m\" { source = \"./deep/er\" }\n"+seeing("module.m.value"))
	w.write("tried/deep/er/main.tf", seeing(`try(file("../shared/size"), "small")`))
	w.write("given/main.tf", seeing(`length(fileset(var.dir, "*"))`))
	w.write("named/main.tf", seeing(`length(fileset(path.module, "policies/*"))`))
	w.write("named/policies/s3.tfstate-reader.json", "{}")
	w.write("named/policies/no-state.tfstate", "{}")
	w.write("narrow/main.tf", seeing(`"one"`))
	w.declare(
		unit("listed", "source: {path: listed}", echoes), unit("tried", "source: {path: tried}", echoes),
		unit("given", "source: {path: given}", echoes, "variables: {dir: ../teams}"), unit("named", "source: {path: named}", echoes),
		unit("narrow", "source: {path: narrow}", echoes, "files: [teams/**]"))
	seen := func() (values []string) {
		for _, name := range []string{"listed", "tried", "given", "named", "narrow"} {
			values = append(values, strings.Trim(w.echoed(name), `"`))
		}
		return values
	}
	w.reconcile(0)
	expect.Equal(t, "what the units saw", seen(), []string{"1", "large", "1", "2", "one"})

	w.write("users/bob.yaml", "")
	w.write("narrow/main.tf", seeing(`"two"`))
	expect.Equal(t, "the next reconcile", w.reconcile(0), "given:skipped listed:applied named:skipped narrow:applied tried:skipped")
	expect.Equal(t, "what they saw then", seen(), []string{"2", "large", "1", "2", "two"})
}

func TestAUnitThatCannotGetItsFilesDoesNotRun(t *testing.T) {
	w := newUnitWorld(t)
	w.declare(unit("app", "varFiles: [app.tfvars]"))
	w.write("app.tfvars", `value = "kept"`)
	w.reconcile(0)
	w.tofuRuns()

	w.write("app.tfvars", "\n")
	w.exits(1, "unit", "reconcile").says("app.tfvars is empty", "delete it")
	w.write("app.tfvars", `value = "kept"`)

	w.write("echo/function.zip", lfsPointer)
	w.exits(1, "unit", "reconcile").says("echo/function.zip", "Git LFS")
	w.write("echo/function.zip", "real")

	w.write("echo/deep.tf.json", `{"locals": {"a": `+strings.Repeat("[", 300)+strings.Repeat("]", 300)+"}}")
	w.exits(1, "unit", "reconcile").says("echo/deep.tf.json:1", "nested more than 200")
	w.write("echo/deep.tf.json", "{}")

	w.write("../beside-the-project", "x")
	w.write("echo/outside.tf", `locals { x = try(file("${path.module}/../../beside-the-project"), "") }`)
	w.exits(1, "unit", "reconcile").says("beside-the-project", "outside the source")
	expect.Equal(t, "runs of the tool", len(w.tofuRuns()), 0)
}

var lfsPointer = "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("0", 64) + "\nsize 9\n"

func TestAPointerInALaterStepStopsTheRunBeforeItBegins(t *testing.T) {
	w := newWorld(t)
	w.release("v1.0.1", map[string]string{"modules/test/other/function.zip": lfsPointer})
	w.configure(step("net", "app", ""), step("web", "other", ""))
	w.exits(1, "run").says("modules/test/other/function.zip", "Git LFS pointer")
	expect.Equal(t, "the first step's resources", w.resources("net"), nil)
}

func TestAKeptFolderFetchesAModuleThatCanMoveAgain(t *testing.T) {
	w := newUnitWorld(t)
	called := func(name, ref string) string {
		return fmt.Sprintf("module %q {\n  source = \"git::%s//modules/test/app?ref=%s\"\n  prefix = \"p\"\n}\n", name, w.url, ref)
	}
	commit := w.repo.Git("rev-parse", "HEAD")
	w.write("echo/main.tf", called("tagged", "v1.0.0")+called("pinned", commit))
	w.declare(unit("app"))
	w.reconcile(0)

	expect.Equal(t, "a reconcile before the tag has moved", w.reconcile(0), "app:skipped")

	w.repo.Git("tag", "--delete", "v1.0.0")
	w.release("v1.0.0", map[string]string{"README.md": "no code"})
	expect.Equal(t, "reconciles after a move that changes nothing", w.reconcile(0)+" "+w.reconcile(0), "app:unchanged app:skipped")

	w.repo.Git("tag", "--delete", "v1.0.0")
	w.release("v1.0.0", extra("app", "later"))
	w.exits(2, "unit", "plan", "--detailed-exitcode").says("module.tagged.terraform_data.later")
	expect.Equal(t, "a reconcile after it", w.reconcile(0), "app:applied")
	expect.Equal(t, "resources", w.resources("app"), []string{"item", "item", "later"})

	w.write("echo/main.tf", called("pinned", commit))
	w.reconcile(0)
	w.tofuRuns()
	w.reconcile(0)
	expect.Equal(t, "runs for a unit whose modules are pinned", len(w.tofuRuns()), 0)
	w.reconcile(0, "--force")
	expect.Equal(t, "fetches of a module at a commit", w.tofuRuns()["get"], nil)
}

func TestAPipelineRefusesAUnitWithAPointer(t *testing.T) {
	w := newPipelineWorld(t, forgetest.GitHub)
	pointer := "version https://git-lfs.github.com/spec/v1\noid sha256:" + strings.Repeat("0", 64) + "\nsize 9\n"
	w.onPush(w.commit(map[string]string{".gitattributes": "*.zip filter=lfs\n", "docs/other.zip": pointer, "net/vpc/terragrunt.hcl": unitWith("a")}))
	w.ok("pipelines", "run", "--comment=false")
	w.onPush(w.commit(map[string]string{"modules/thing/function.zip": pointer}))
	w.exits(1, "pipelines", "run", "--comment=false").says("modules/thing/function.zip: this file of net/vpc is a Git LFS pointer")
}

func TestPathsInDataAndInputsAreFollowedAndThoseOfUnusedScriptsAreNot(t *testing.T) {
	w := newUnitWorld(t)
	const forEachUser = "resource \"terraform_data\" \"user\" { for_each = fileset(%s, \"*.txt\") }\n"
	w.write("users/ann.txt", "")
	w.write("admins/bob.txt", "")
	w.write("echo/paths.yaml", "users: ../users")
	w.write("echo/develop.sh", `cd "$(dirname "$0")/../"`)
	w.write("echo/main.tf", fmt.Sprintf(forEachUser, `yamldecode(file("paths.yaml")).users`))
	w.write("full/main.tf", fmt.Sprintf(forEachUser, strconv.Quote(filepath.Join(w.dir, "admins"))))
	w.declare(unit("app"), unit("full", "source: {path: full}"))
	w.reconcile(0)
	expect.Equal(t, "the unit's resources", w.resources("app"), []string{"user"})
	w.write("admins/cat.txt", "")
	expect.Equal(t, "after a change that only one unit reads", w.reconcile(0), "app:skipped full:applied")

	w.release("v1.1.0", map[string]string{"modules/test/users/ann.txt": "", "modules/test/app/users.tf": fmt.Sprintf(forEachUser, `"${path.module}/${var.value}"`)})
	w.write("config.yaml", fmt.Sprintf("prefix: steps\ncloud: local\nsources: [{url: %q}]\nsteps:\n%s", w.url, step("net", "app", "value: ../users")))
	w.ok("plan").says(`terraform_data.user["ann.txt"]`)
}
