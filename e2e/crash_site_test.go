package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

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

// remains returns the effects, and all of the bucket that a later command acts on.
func (s *site) remains() map[string]string {
	objects := map[string]string{"effects": s.effects()}
	for key, content := range s.tree(s.object("")) {
		if !hasAnyPrefix(key, ".terrace-work/", "terrace/history/", "terrace/logs/") && !strings.HasSuffix(key, ".backup") {
			objects[key] = content
		}
	}
	return objects
}

func hasAnyPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// situation is equal for two disturbed runs that leave the next one the same work.
func (s *site) situation() string {
	var objects []string
	for key, content := range s.remains() {
		if strings.HasPrefix(key, "terrace/steps/") {
			record := s.stepRecord(key)
			content = fmt.Sprint(record.Receipt, record.Attempt, len(record.Spent))
		}
		objects = append(objects, withoutIdentifiers(key, key+"\n"+content))
	}
	slices.Sort(objects)
	return strings.Join(objects, "\n")
}

func withoutIdentifiers(key, text string) string {
	switch key {
	case "terrace/digest-key.json", "terrace/lease.json":
		return key
	}
	return identifiers.ReplaceAllString(text, "ID")
}

// storedStep is the part of a step's record that says how things stand, and not how they came to.
type storedStep struct {
	Receipt struct {
		ContentKey   string `json:"content_key"`
		StateVersion string `json:"state_version"`
		Bundle       struct{ ID string }
		Modules      []struct{ Version string }
		Outputs      map[string]string
	}
	Attempt struct {
		Modules []struct{ Version string }
		Ended   bool
	}
	Waiting struct{ Digest string }
	Holds   map[string]string
	Spent   []struct{ ID string } `json:"spent_approvals"`
}

func (s *site) stepRecord(key string) (record storedStep) {
	s.check(json.Unmarshal([]byte(s.read(s.object(key))), &record))
	return record
}

// outcome is equal for two runs that end in the same state.
func (s *site) outcome() map[string]string {
	remains, outcome := s.remains(), map[string]string{}
	for key, content := range remains {
		name := identifiers.ReplaceAllString(key, "ID")
		switch {
		case strings.HasPrefix(key, "terrace/approvals/"):
			if !s.spent(key) {
				outcome[name] = "not spent"
			}
		case strings.HasPrefix(key, "terrace/bundles/"):
			outcome[name] += "a bundle;"
		case strings.HasPrefix(key, "terrace/steps/"):
			outcome[name] = s.standing(key, remains)
		case key == "state.yaml":
			outcome[name] = identifiers.ReplaceAllStringFunc(content, func(time string) string {
				return fmt.Sprintf("as before: %t", strings.Contains(s.bucket[key], time))
			})
		default:
			outcome[name] = withoutIdentifiers(key, content)
		}
	}
	return outcome
}

// standing leaves out the receipt's release: a resumed update plans a step that it would have skipped.
func (s *site) standing(key string, remains map[string]string) string {
	record, name := s.stepRecord(key), strings.TrimSuffix(filepath.Base(key), ".json")
	receipt := record.Receipt
	if s.bucket["terrace/digest-key.json"] == "" {
		receipt.ContentKey = "under a new key"
	}
	_, hasBundle := remains["terrace/bundles/"+name+"/"+receipt.Bundle.ID+".tar.gz"]
	hasState := receipt.StateVersion == fmt.Sprintf("%x", sha256.Sum256([]byte(remains["dev-"+name+"/terraform.tfstate"])))
	return fmt.Sprintf("content %s\noutputs %v\nnames its bundle: %t\nnames its state: %t\nattempt %v\nwaiting %v\nholds %v",
		receipt.ContentKey, receipt.Outputs, hasBundle, hasState, record.Attempt, record.Waiting, record.Holds)
}

// spent says whether the approval under a key has been used.
func (s *site) spent(key string) bool {
	var answer struct{ ID, Step string }
	s.check(json.Unmarshal([]byte(s.read(s.object(key))), &answer))
	return slices.Contains(s.stepRecord("terrace/steps/"+answer.Step+".json").Spent, struct{ ID string }{answer.ID})
}
