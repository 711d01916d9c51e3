package config

import (
	"errors"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/sdk"
)

// Settings is a map that a plugin checks.
type Settings struct {
	// Pos is the map's key, or the entry that lacks it.
	Pos diag.Pos
	// Value is nil when there are no settings.
	Value *value.Value
}

// IsZero reports that nothing is set.
func (s Settings) IsZero() bool {
	return s.Value == nil || len(s.Value.Entries) == 0
}

// JSON returns the settings with their tags as written.
func (s Settings) JSON() sdk.Settings {
	if s.IsZero() {
		return nil
	}
	return s.Value.JSON()
}

// Diagnose gives a file and a line to each of a plugin's complaints.
func (s Settings) Diagnose(err error) diag.List {
	var mistakes diag.List
	var problems sdk.Problems
	if errors.As(err, &problems) {
		for _, problem := range problems {
			message := problem.Message
			if len(problem.Path) > 0 {
				message = strings.Join(problem.Path, ".") + ": " + message
			}
			mistakes.Add(s.locate(problem.Path), message, problem.Fix)
		}
	}
	if err != nil && len(mistakes) == 0 {
		mistakes.Add(s.Pos, err.Error(), "")
	}
	return mistakes
}

// locate follows a path as far as it exists.
func (s Settings) locate(path []string) diag.Pos {
	pos, at := s.Pos, s.Value
	for _, part := range path {
		if entry := at.Entry(part); entry != nil {
			pos, at = entry.Pos, entry.Value
		} else if i, err := strconv.Atoi(part); err == nil && at != nil && i >= 0 && i < len(at.Items) {
			pos, at = at.Items[i].Pos, at.Items[i]
		} else {
			break
		}
	}
	return pos
}
