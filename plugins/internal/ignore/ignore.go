// Package ignore matches paths as a .gitignore at the top of a tree does. In
// go-git's matcher, a pattern that brings a folder back brings back all below it too.
package ignore

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/terrace-iac/terrace/internal/textfile"
)

// Rules is a parsed .gitignore. The zero value leaves out only .git.
type Rules []rule

type rule struct {
	glob              string
	negated, onlyDirs bool
}

// Braces are alternatives to doublestar, and plain text to git.
var braceEscaper = strings.NewReplacer(`\\`, `\\`, `\{`, `\{`, `\}`, `\}`, "{", `\{`, "}", `\}`)

// Parse refuses a pattern that could never match.
func Parse(text string) (Rules, error) {
	var rules Rules
	for line := range strings.Lines(string(textfile.Decode([]byte(text)))) {
		line = strings.TrimRight(line, "\r\n")
		pattern := strings.TrimRight(line, " ")
		if strings.HasSuffix(pattern, `\`) && pattern != line {
			pattern += " "
		}
		if pattern == "" || pattern[0] == '#' {
			continue
		}
		var r rule
		pattern, r.negated = strings.CutPrefix(pattern, "!")
		pattern, r.onlyDirs = strings.CutSuffix(pattern, "/")
		if !strings.Contains(pattern, "/") {
			pattern = "**/" + pattern
		}
		if strings.HasSuffix(pattern, "/**") {
			pattern += "/*" // What is in the folder, not the folder.
		}
		r.glob = braceEscaper.Replace(strings.TrimPrefix(pattern, "/"))
		if !doublestar.ValidatePattern(r.glob) {
			return nil, fmt.Errorf("%q is no pattern", line)
		}
		rules = append(rules, r)
	}
	return rules, nil
}

// Match says whether a path is left out, given that the folder that holds it is not.
func (rules Rules) Match(name string, isDir bool) bool {
	if strings.EqualFold(path.Base(name), ".git") {
		return true
	}
	for _, r := range slices.Backward(rules) {
		if (isDir || !r.onlyDirs) && doublestar.MatchUnvalidated(r.glob, name) {
			return !r.negated
		}
	}
	return false
}
