package view

import (
	"fmt"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/frontend/steps/stack"
)

// Sources writes a paragraph for each source.
func Sources(s Screen, infos []stack.SourceInfo) {
	for i, info := range infos {
		if i > 0 {
			s.Line(Plain, "")
		}
		s.Line(Bold, "%s", info.URL)
		field := func(color Color, name, text string) {
			if text != "" {
				s.Line(color, "  %-10s %s", name, strings.ReplaceAll(text, "\n", "\n           "))
			}
		}
		field(Plain, "releases", newestOf(info.Releases))
		if info.Forced && info.Version != "" {
			info.Version += " (forced)"
		}
		field(Plain, "version", info.Version)
		field(Plain, "revision", info.Revision)
		if info.Verified {
			field(Green, "signature", "verified: "+info.Signer)
		} else if info.Error == "" {
			field(Plain, "signature", "not checked")
		}
		field(Plain, "modules", strings.Join(info.Modules, ", "))
		for _, warning := range info.Warnings {
			field(Yellow, "warning", warning)
		}
		field(Red, "error", info.Error)
	}
}

func newestOf(releases []string) string {
	const shown = 8
	if older := len(releases) - shown; older > 0 {
		return fmt.Sprintf("%d older, then %s", older, strings.Join(releases[older:], ", "))
	}
	return strings.Join(releases, ", ")
}
