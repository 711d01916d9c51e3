package stack

import (
	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config/render"
)

// Metadata returns what each module's agent.yaml has to say to notifiers, by
// module name and with its secrets masked. Call it once the step is applied.
func (s *Step) Metadata(facts render.Facts) (map[string]map[string]string, diag.List) {
	modules, warnings := render.Metadata(s.input, facts)
	for _, metadata := range modules {
		for key, text := range metadata {
			metadata[key] = s.stack.env.Secrets.String(text)
		}
	}
	return modules, warnings
}
