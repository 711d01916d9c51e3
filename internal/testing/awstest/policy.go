package awstest

import (
	"encoding/json"
	"net/url"
	"slices"
	"strings"
)

// statement is one of a policy's. Its conditions are taken as true.
type statement struct {
	Effect                                   string
	Action, NotAction, Resource, NotResource oneOrMore[string]
	Principal                                json.RawMessage
}

// oneOrMore is a list, which a policy may write as its only item.
type oneOrMore[T any] []T

func (list *oneOrMore[T]) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		text = slices.Concat([]byte("["), text, []byte("]"))
	}
	return json.Unmarshal(text, (*[]T)(list))
}

// parsePolicy takes a document as it is, or escaped as IAM returns it.
func parsePolicy(document string) ([]statement, error) {
	if unescaped, err := url.PathUnescape(document); err == nil && !strings.Contains(document, "{") {
		document = unescaped
	}
	var policy struct{ Statement oneOrMore[statement] }
	err := json.Unmarshal([]byte(document), &policy)
	return policy.Statement, err
}

// verdict returns the effect that decides: "Deny", "Allow", or "" for none.
func verdict(statements []statement, asked need) (effect string) {
	for _, s := range statements {
		if s.covers(asked) && effect != "Deny" {
			effect = s.Effect
		}
	}
	return effect
}

func (s statement) covers(asked need) bool {
	action := func(pattern string) bool { return matches(strings.ToLower(pattern), strings.ToLower(asked.action)) }
	// A log group goes by its ARN both with and without the streams' part.
	resource := func(pattern string) bool {
		return matches(pattern, asked.resource) || matches(pattern, strings.TrimSuffix(asked.resource, ":log-stream:"))
	}
	return (slices.ContainsFunc(s.Action, action) || s.NotAction != nil && !slices.ContainsFunc(s.NotAction, action)) &&
		(slices.ContainsFunc(s.Resource, resource) || s.NotResource != nil && !slices.ContainsFunc(s.NotResource, resource))
}

// matches knows the wildcards * and ?.
func matches(pattern, text string) bool {
	switch {
	case pattern == "":
		return text == ""
	case pattern[0] == '*':
		return matches(pattern[1:], text) || text != "" && matches(pattern, text[1:])
	}
	return text != "" && (pattern[0] == '?' || pattern[0] == text[0]) && matches(pattern[1:], text[1:])
}
