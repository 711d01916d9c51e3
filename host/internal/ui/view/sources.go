package view

import (
	"fmt"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/frontend/steps/stack"
)

// Sources writes a paragraph for each source.
func Sources(s Screen, offers []stack.Offer) {
	for i, offer := range offers {
		if i > 0 {
			s.Line(Plain, "")
		}
		s.Line(Bold, "%s", offer.URL)
		field := func(color Color, name, text string) {
			if text != "" {
				s.Line(color, "  %-10s %s", name, strings.ReplaceAll(text, "\n", "\n           "))
			}
		}
		field(Plain, "releases", newestOf(offer.Releases))
		if offer.Forced && offer.Version != "" {
			offer.Version += " (forced)"
		}
		field(Plain, "version", offer.Version)
		field(Plain, "revision", offer.Revision)
		if offer.Verified {
			field(Green, "signature", "verified: "+offer.Signer)
		} else if offer.Error == "" {
			field(Plain, "signature", "not checked")
		}
		field(Plain, "modules", strings.Join(offer.Modules, ", "))
		for _, warning := range offer.Warnings {
			field(Yellow, "warning", warning)
		}
		field(Red, "error", offer.Error)
	}
}

func newestOf(releases []string) string {
	const shown = 8
	if older := len(releases) - shown; older > 0 {
		return fmt.Sprintf("%d older, then %s", older, strings.Join(releases[older:], ", "))
	}
	return strings.Join(releases, ", ")
}
