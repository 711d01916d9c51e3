package e2e

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
)

// echoModule gives its input back, and runs a script whenever that changes.
const echoModule = `variable "value" { default = "a" }
variable "note" { default = "" }
variable "script" { default = "true" }

resource "terraform_data" "item" {
  input            = [var.value, var.note]
  triggers_replace = var.script
  provisioner "local-exec" { command = var.script }
}

output "value" { value = var.value }
`

// newUnitWorld returns a project with the environment dev, and the folder echo.
func newUnitWorld(t *testing.T) *world {
	t.Helper()
	w := newWorld(t)
	w.write("nyl.toml", "")
	w.write("echo/main.tf", echoModule)
	w.environment("dev", "")
	return w
}

// environment takes further keys of its spec in flow style.
func (w *world) environment(name, more string) {
	w.write(name+".yaml", fmt.Sprintf("apiVersion: gitops.nyl/v1\nkind: Environment\nmetadata: {name: %s}\nspec: {cloud: %s, %s}\n", name, w.cloud, more))
}

func (w *world) declare(units ...string) { w.write("units.yaml", strings.Join(units, "---\n")) }

// unit returns a document. Its source is the folder echo unless a key says otherwise.
func unit(name string, keys ...string) string {
	spec := strings.Join(keys, "\n  ")
	if !strings.Contains(spec, "source:") {
		spec += "\n  source: {path: echo}"
	}
	return fmt.Sprintf("apiVersion: units.gitops.nyl/v1\nkind: OpenTofu\nmetadata: {name: %s}\nspec:\n  %s\n", name, spec)
}

// object returns one of the controller's.
func object(name string, keys ...string) string {
	return fmt.Sprintf("apiVersion: infra.argocd.io/v1alpha1\nkind: Terraform\nmetadata: {name: %s, namespace: team}\nspec:\n  %s\n", name, strings.Join(keys, "\n  "))
}

const echoes = "outputs: {value: {type: string}}"

func from(producer string) string {
	return fmt.Sprintf("variables: {value: {fromUnit: {unit: %s, output: value}}}", producer)
}

func (w *world) reconcile(code int, args ...string) string {
	w.t.Helper()
	return w.roll(code, append([]string{"unit", "reconcile"}, args...)...)
}

type unitStatus struct {
	Name, State, Reason, Receipt string
	Applied                      string                   `json:"applied_revision"`
	Approval                     *struct{ Digest string } `json:"waiting_approval"`
	Outputs                      []struct {
		Name, Description string
		Value             json.RawMessage
	}
	Attestations []struct{ Name, Result string }
}

func (w *world) units(args ...string) map[string]unitStatus {
	w.t.Helper()
	byName := map[string]unitStatus{}
	for _, one := range decode[struct{ Units []unitStatus }](w.ok(append([]string{"unit", "status", "--json"}, args...)...)).Units {
		byName[one.Name] = one
	}
	return byName
}

type unitRecord struct {
	Receipt struct {
		ContentKey     string `json:"content_key"`
		Outputs        map[string]json.RawMessage
		ApprovedBy     string `json:"approved_by"`
		ApprovalReason string `json:"approval_reason"`
		Versions       struct{ Tool string }
	}
	Waiting struct {
		Digest string
		PlanID string `json:"plan_id"`
	}
}

func (w *world) record(name string) (record unitRecord) {
	w.t.Helper()
	w.check(json.Unmarshal([]byte(w.read(w.object("terrace/steps/"+name+".json"))), &record))
	return record
}

// echoed returns a unit's recorded output, as compact JSON.
func (w *world) echoed(name string) string {
	w.t.Helper()
	compact, err := json.Marshal(w.record(name).Receipt.Outputs["value"])
	w.check(err)
	return string(compact)
}

// wantNowhere searches the home and the buckets, but for states and bundles, which hold inputs.
func (w *world) wantNowhere(secrets ...string) {
	w.t.Helper()
	for _, root := range []string{w.home, w.buckets} {
		for name, content := range w.tree(root) {
			for _, secret := range secrets {
				if strings.Contains(content, secret) && !strings.Contains(filepath.Base(name), ".tfstate") && !strings.Contains(name, "parameters") {
					w.t.Errorf("%s holds %q", name, secret)
				}
			}
		}
	}
}
