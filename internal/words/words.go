// Package words has the small pieces of wording that messages share.
package words

import (
	"fmt"
	"strings"

	"github.com/agext/levenshtein"
)

// Count gives "1 step" or "2 steps".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Shorten ends a text of more than so many letters with an ellipsis.
func Shorten(text string, letters int) string {
	if runes := []rune(text); len(runes) > letters {
		return string(runes[:max(letters-1, 0)]) + "…"
	}
	return text
}

// Nearest returns the candidate closest to word, or "" if none is close.
func Nearest(word string, candidates []string) string {
	nearest, limit := "", max(2, len(word)/3)+1
	for _, candidate := range candidates {
		if distance := levenshtein.Distance(strings.ToLower(word), strings.ToLower(candidate), nil); distance < limit {
			nearest, limit = candidate, distance
		}
	}
	return nearest
}

// Suggest names the candidate that word is likely a misspelling of, or else
// lists the candidates.
func Suggest(word string, candidates []string) string {
	const longestListing = 30
	if nearest := Nearest(word, candidates); nearest != "" {
		return fmt.Sprintf("did you mean %q?", nearest)
	}
	if len(candidates) == 0 || len(candidates) > longestListing {
		return ""
	}
	return "use one of: " + strings.Join(candidates, ", ")
}

// Some joins the first ten names, and counts the others.
func Some(names []string) string {
	const most = 10
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
