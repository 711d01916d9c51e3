package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/faults"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// site is a world in which one command is run again and again from the same bucket.
type site struct {
	*world
	args []string
	// notes holds the files through which the module tells of its work, and is held up in it.
	notes  string
	bucket map[string]string
}

func newSite(t *testing.T, args ...string) *site {
	s := &site{world: newWorld(t), args: args, notes: t.TempDir()}
	s.useReferee()
	s.env = append(s.env, testkit.ShortRun...)
	s.check(os.WriteFile(s.path("effects"), nil, 0o600))
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.notes, name) }

// effects has a line for each resource that was made or destroyed.
func (s *site) effects() string {
	content, _ := os.ReadFile(s.path("effects")) // Without it, no outcome is the expected one.
	return string(content)
}

// releaseNoted publishes the module test/noted, whose resource is replaced when
// its shape changes. It notes the release that made it, which alone changes no plan.
func (s *site) releaseNoted(release, shape string) {
	note := fmt.Sprintf(`>>'%s'; while [ -e '%s' ]; do touch '%s'; sleep 0.05; done`, s.path("effects"), s.path("hold"), s.path("held"))
	main := fmt.Sprintf(`variable "prefix" {}
variable "value" { default = "" }
resource "terraform_data" "item" {
  triggers_replace = "${var.prefix} %[1]s"
  provisioner "local-exec" { command = "echo made ${self.triggers_replace} at %[2]s %[3]s" }
  provisioner "local-exec" {
    when    = destroy
    command = "echo destroyed ${self.triggers_replace} %[3]s"
  }
}
`, shape, release, note)
	s.release(release, map[string]string{
		"modules/test/noted/main.tf":    main,
		"modules/test/noted/outputs.tf": `output "value" { value = terraform_data.item.triggers_replace }`,
	})
}

// mark makes the bucket as it is now the one that each case starts from.
func (s *site) mark() { s.bucket = s.tree(s.object("")) }

// reset returns the site as it was marked, for a subtest.
func (s *site) reset(t *testing.T) *site {
	w, fresh := *s.world, *s
	w.t, fresh.world = t, &w
	for _, path := range []string{w.object(""), s.path("hold"), s.path("held")} {
		w.check(os.RemoveAll(path))
	}
	w.check(os.WriteFile(s.path("effects"), nil, 0o600))
	for key, content := range s.bucket {
		w.check(os.MkdirAll(filepath.Dir(w.object(key)), 0o700))
		w.check(os.WriteFile(w.object(key), []byte(content), 0o600))
	}
	return &fresh
}

func (s *site) remains() faults.Remains {
	return faults.Remains{Before: s.bucket, Bucket: s.tree(s.object("")), Effects: s.effects()}
}
