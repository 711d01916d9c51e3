package aws

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"slices"
)

// policy is a document in IAM's policy language.
type policy []statement

type statement struct {
	Sid       string `json:",omitempty"`
	Effect    string
	Principal map[string]string `json:",omitempty"`
	Action    values
	Resource  values                         `json:",omitempty"`
	Condition map[string]map[string]accepted `json:",omitempty"`
}

// The effects.
const (
	allow = "Allow"
	deny  = "Deny"
)

// values is a list, which the language also writes as its only member.
type values []string

func (v *values) UnmarshalJSON(text []byte) error {
	return json.Unmarshal(asList(text), (*[]string)(v))
}

func asList(text []byte) []byte {
	text = bytes.TrimSpace(text)
	if bytes.HasPrefix(text, []byte("[")) {
		return text
	}
	return slices.Concat([]byte("["), text, []byte("]"))
}

// accepted are the values of a condition. A single one is written without its
// list, which is the only form that the Infralib agent reads in a bucket's policy.
type accepted values

func (a *accepted) UnmarshalJSON(text []byte) error { return (*values)(a).UnmarshalJSON(text) }

func (a accepted) MarshalJSON() ([]byte, error) {
	if len(a) == 1 {
		return json.Marshal(a[0])
	}
	return json.Marshal([]string(a))
}

func condition(operator, key string, texts ...string) map[string]map[string]accepted {
	return map[string]map[string]accepted{operator: {key: texts}}
}

func trusting(kind, principal string) policy {
	return policy{{Effect: allow, Principal: map[string]string{kind: principal}, Action: values{"sts:AssumeRole"}}}
}

func (p policy) String() string {
	text, _ := json.Marshal(struct { // Only text, so it cannot fail.
		Version   string
		Statement policy
	}{"2012-10-17", append(policy{}, p...)})
	return string(text)
}

// names says whether a statement allows the action on anything.
func (p policy) names(action string) bool {
	return slices.ContainsFunc(p, func(s statement) bool { return s.Effect == allow && slices.Contains(s.Action, action) })
}

// is compares with a document as IAM returns it, percent-encoded. One that uses
// more of the language than a [statement] holds is another.
func (p policy) is(document *string) bool {
	if document == nil {
		return false
	}
	text, err := url.PathUnescape(*document)
	if err != nil {
		return false
	}
	var parsed struct {
		Version   string
		Statement policy
	}
	decoder := json.NewDecoder(bytes.NewReader([]byte(text)))
	decoder.DisallowUnknownFields()
	return decoder.Decode(&parsed) == nil && reflect.DeepEqual(parsed.Statement, p)
}

// addStatement adds to a document unless it has that Sid. All else in it is kept as written.
func addStatement(document string, addition statement) (merged string, added bool, err error) {
	var parts map[string]json.RawMessage
	var statements []json.RawMessage
	var ids []struct{ Sid string }
	err = json.Unmarshal([]byte(document), &parts)
	if err == nil {
		err = json.Unmarshal(asList(parts["Statement"]), &statements)
	}
	if err == nil {
		err = json.Unmarshal(asList(parts["Statement"]), &ids)
	}
	if err != nil {
		return "", false, fmt.Errorf("read the existing policy: %w", err)
	}
	if slices.Contains(ids, struct{ Sid string }{addition.Sid}) {
		return document, false, nil
	}
	encoded, err := json.Marshal(addition)
	if err != nil {
		return "", false, err
	}
	if parts["Statement"], err = json.Marshal(append(statements, encoded)); err != nil {
		return "", false, err
	}
	encoded, err = json.Marshal(parts)
	return string(encoded), err == nil, err
}
