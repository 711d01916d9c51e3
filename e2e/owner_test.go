package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
)

func (w *world) usePrefix(prefix string) {
	path := filepath.Join(w.dir, "config.yaml")
	w.write("config.yaml", strings.Replace(w.read(path), "prefix: dev", "prefix: "+prefix, 1))
}

func TestABucketRefusesAnotherPrefixWithTheSameStart(t *testing.T) {
	eu := newWorld(t)
	eu.configure(step("net", "app", "value: eu"))
	eu.usePrefix("production-eu")
	eu.ok("run")
	us := eu.otherMachine()
	us.configure(step("net", "app", "value: us"))
	us.usePrefix("production-us")
	bucket := filepath.Join(eu.buckets, "buckets", "production")
	before := eu.tree(bucket)

	refusals := func() {
		for _, args := range [][]string{
			{"run"}, {"plan"}, {"run", "--config", "config.yaml", "--prefix", "production"},
			{"destroy", "--yes", "--prefix", "production-us", "--cloud", "local"},
			{"delete", "--yes", "--prefix", "production-us", "--cloud", "local"},
		} {
			us.exits(1, args...).says("belongs to the environment production-eu, not to production-us", "terrace adopt")
		}
	}
	refusals()
	expect.Equal(t, "the bucket after the refusals", eu.tree(bucket), before)
	us.ok("status", "--prefix", "production", "--cloud", "local")

	// Without the record, the stored config tells, and a job's cut prefix does not take its place.
	eu.check(os.Remove(filepath.Join(bucket, "terrace", "owner.json")))
	refusals()
	us.ok("run", "--prefix", "production", "--cloud", "local")
	refusals()

	us.exits(1, "adopt").says("--yes")
	us.ok("adopt", "--yes")
	us.ok("plan").says("1 to change")
	eu.exits(1, "plan").says("belongs to the environment production-us")
}

func TestABucketRefusesAnotherProjectOfUnits(t *testing.T) {
	billing := newUnitWorld(t)
	billing.declare(unit("db"))
	billing.reconcile(0)
	project := func(code string) *world {
		w := billing.otherMachine()
		w.keep(w.dir, billing.tree(billing.dir))
		w.write("echo/main.tf", code)
		return w
	}
	const otherCode = `resource "terraform_data" "shop" {}`

	expect.Equal(t, "a copy in another folder", project(echoModule).reconcile(0), "db:skipped")
	shop := project(otherCode)
	shop.exits(1, "unit", "reconcile").says("nothing shows that this is the same one", "terrace adopt -e dev")
	shop.exits(1, "unit", "teardown", "db", "--yes").says("belongs to the project in")

	// With no record of an owner, a stranger's plan that destroys has to ask.
	billing.check(os.Remove(billing.object("terrace/owner.json")))
	shop.exits(3, "unit", "reconcile").says("does not say which project")
	expect.Equal(t, "the first project's resources", billing.resources("db"), []string{"item"})
	billing.reconcile(0)
	shop.exits(1, "unit", "plan").says("belongs to the project in")

	shop.ok("adopt", "-e", "dev", "--yes")
	shop.reconcile(0)
	expect.Equal(t, "the resources after the adoption", billing.resources("db"), []string{"shop"})
}

func TestPullNamesTheEnvironmentThatItCameFrom(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", ""))
	w.ok("run", "--config", "config.yaml", "--prefix", "live")
	other := w.otherMachine()
	other.ok("pull", "--prefix", "live", "--cloud", "local")
	expect.Equal(t, "the pulled config", other.read(filepath.Join(other.dir, "config.yaml")),
		strings.Replace(w.read(filepath.Join(w.dir, "config.yaml")), "prefix: dev", "prefix: live", 1))
}

func TestARepositoryThatBeganAsACopyAsksBeforeItRemoves(t *testing.T) {
	w := newUnitWorld(t)
	w.declare(unit("app"))
	repo := gittest.New(t)
	repo.Write(w.tree(w.dir))
	repo.Release("v1.0.0")
	w.dir = repo.Dir
	w.reconcile(0)

	copied := w.otherMachine()
	repo.Git("clone", "--quiet", repo.Dir, copied.dir)
	repo.Git("-C", copied.dir, "remote", "set-url", "origin", "https://example.invalid/new.git")
	copied.write("echo/main.tf", `resource "terraform_data" "other" {}`)
	copied.exits(3, "unit", "reconcile").says("has its history but another address", "terrace adopt -e dev")
	expect.Equal(t, "the owner's reconcile", w.reconcile(0), "app:skipped")
}
