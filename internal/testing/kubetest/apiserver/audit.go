package apiserver

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const auditFile = "audit.log"

// A request is logged before it is served, so the log is whole when a client has its answer.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [ResponseStarted, ResponseComplete]
rules:
  - {level: None, users: [` + OwnToken + `, "system:apiserver"]}
  - {level: None, verbs: [get, list, watch]}
  - {level: Metadata}
`

// Writes returns the requests other than reads that the audit log has of the
// tokens with a prefix, in order, each as "VERB URI".
func (c *Cluster) Writes(t testing.TB, prefix string) (stored, dryRuns []string) {
	t.Helper()
	log, err := os.ReadFile(filepath.Join(c.Dir, auditFile))
	check(t, err)
	for line := range strings.Lines(string(log)) {
		var event struct {
			Verb, RequestURI string
			User             struct{ Username string }
		}
		// Another user's last line may be half written.
		if json.Unmarshal([]byte(line), &event) != nil || event.User.Username != prefix {
			continue
		}
		if request := event.Verb + " " + event.RequestURI; strings.Contains(event.RequestURI, "dryRun=All") {
			dryRuns = append(dryRuns, request)
		} else {
			stored = append(stored, request)
		}
	}
	return stored, dryRuns
}
