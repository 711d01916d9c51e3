package plugin

import (
	"fmt"

	"github.com/hashicorp/go-version"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/internal/protocol"
)

const constraintFix = `write one such as "1.2.0", "~> 1.2" or ">= 1.2, < 2"`

// constraint limits a plugin's version. The zero value allows any.
type constraint struct {
	config.Text
	rules version.Constraints
}

func parseConstraint(text config.Text) (constraint, error) {
	if text.Value == "" || text.Value == "latest" {
		return constraint{Text: config.Text{Pos: text.Pos}}, nil
	}
	rules, err := version.NewConstraint(text.Value)
	if err != nil {
		return constraint{}, fmt.Errorf("%q is no version constraint", text.Value)
	}
	return constraint{text, rules}, nil
}

func parseConstraints(written map[string]config.Text) (map[string]constraint, error) {
	var mistakes diag.List
	parsed := map[string]constraint{}
	for name, text := range written {
		err := protocol.CheckName(name)
		if err != nil {
			mistakes.Add(text.Pos, err.Error(), "")
		} else if parsed[name], err = parseConstraint(text); err != nil {
			mistakes.Add(text.Pos, fmt.Sprintf("plugin %s: %v", name, err), constraintFix)
		}
	}
	return parsed, mistakes.Err()
}

// allows takes a version that protocol.CheckVersion has passed.
func (c constraint) allows(candidate string) bool {
	return c.rules == nil || c.rules.Check(version.Must(version.NewSemver(candidate)))
}

// newestFirst orders versions that protocol.CheckVersion has passed.
func newestFirst(a, b string) int {
	return version.Must(version.NewSemver(b)).Compare(version.Must(version.NewSemver(a)))
}
