package schema

import (
	"encoding/json"
	"strconv"
)

// node is as much of JSON Schema as the config needs.
type node struct {
	Draft       string            `json:"$schema,omitempty"`
	Title       string            `json:"title,omitempty"`
	Description string            `json:"description,omitempty"`
	Type        []string          `json:"type,omitempty"`
	Enum        []json.RawMessage `json:"enum,omitempty"`
	Pattern     string            `json:"pattern,omitempty"`
	AnyOf       []*node           `json:"anyOf,omitempty"`
	AllOf       []*node           `json:"allOf,omitempty"`
	If          *node             `json:"if,omitempty"`
	Then        *node             `json:"then,omitempty"`
	Items       *node             `json:"items,omitempty"`
	MaxItems    *int              `json:"maxItems,omitempty"`
	Required    []string          `json:"required,omitempty"`
	Properties  keys              `json:"properties,omitempty"`
	Patterns    keys              `json:"patternProperties,omitempty"`
	Others      *node             `json:"additionalProperties,omitempty"`

	// never makes it the schema that nothing fits.
	never bool
}

type keys map[string]*node

func (n *node) MarshalJSON() ([]byte, error) {
	if n.never {
		return []byte("false"), nil
	}
	type plain node
	return json.Marshal((*plain)(n))
}

// typed allows null too, which the parser reads as an absent key.
func typed(description string, types ...string) *node {
	return &node{Description: description, Type: append(types, "null")}
}

// text is any scalar, since the parser keeps each as it is written.
func text(description string) *node { return typed(description, "string", "number", "boolean") }

func toggle(description string) *node {
	n := typed(description, "boolean", "string")
	n.Pattern = `^(true|True|TRUE|false|False|FALSE|[Yy](es)?|YES|[Nn]o?|NO|[Oo]n|ON|[Oo]ff|OFF)$`
	return n
}

func exactly(description string, words ...string) *node {
	n := &node{Description: description}
	for _, word := range words {
		n.Enum = append(n.Enum, json.RawMessage(strconv.Quote(word)))
	}
	return n
}

// choice is one of some words, or a tag that gives one.
func choice(description string, words ...string) *node {
	listed := exactly("", words...)
	return &node{Description: description, AnyOf: []*node{listed, {Type: []string{"string", "null"}, Pattern: `^$|\{\{`}}}
}

func list(description string, item *node) *node {
	n := typed(description, "array")
	n.Items = item
	return n
}

// mapOf has keys of the user's choice. With no schema for its values, they are free too.
func mapOf(description string, values *node) *node {
	n := typed(description, "object")
	n.Others = values
	return n
}

func object(description string, properties keys, required ...string) *node {
	n := mapOf(description, &node{never: true})
	n.Properties, n.Required = properties, required
	return n
}
