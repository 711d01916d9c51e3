// Package tags parses {{ .type.key }} tags, follows their chains, and escapes
// their values for the text, HCL or YAML in which they stand.
package tags

import (
	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
)

// Place is where a tag stands. Each allows the types of those before it.
type Place int

// The places.
const (
	// Static values are needed before a backend is reached.
	Static Place = iota
	OutsideSteps
	InStep
	InModule
)

// Subject is what a lookup reads.
type Subject int

// The subjects.
const (
	Default Subject = iota
	Agent
	Version
	Config
	ModuleField
	StepName
	Output
	Parameter
	Input
	ModuleName
)

// The keys of .agent tags that every backend knows of.
const (
	AccountID      = "accountId"
	Region         = "region"
	OrganizationID = "organizationId"
)

// Template is text with tags in it.
type Template struct {
	source *value.Value
	// texts surround the tags, so there is one more of them.
	texts []string
	Tags  []*Tag
}

// Tag is a chain of lookups, of which the first with a value counts.
type Tag struct {
	// Text is what stands between the braces.
	Text string
	Pos  diag.Pos
	// Chain is empty for a tag that could not be parsed.
	Chain    []Lookup
	Required bool
}

// Lookup is one alternative of a chain.
type Lookup struct {
	Text     string
	Subject  Subject
	Optional bool
	// Step and Module, or else Type, pick a module if the subject has one.
	Step, Module, Type string
	// OwnStep limits Type to the modules of the tag's step.
	OwnStep bool
	// Key names what is read, or is the text of a default.
	Key     string
	Indexes []string
}

// Resolver gives a tag's value, which is Unknown if it has none.
type Resolver func(*Tag) *value.Value

// Mistake words something that is wrong with the tag.
func (t *Tag) Mistake(cause, fix string) diag.Diagnostic {
	return diag.Diagnostic{Pos: t.Pos, Message: "{{ " + t.Text + " }}: " + cause, Fix: fix}
}

// Lone reports that the template is one tag and nothing else.
func (t Template) Lone() bool {
	return len(t.Tags) == 1 && t.texts[0] == "" && t.texts[1] == ""
}
