// Package tools keeps an environment's versions of OpenTofu and Terraform, and
// chooses the one that runs a step.
package tools

import "github.com/terrace-iac/terrace/host/internal/base/diag"

// Kind is OpenTofu or Terraform.
type Kind string

// The kinds of tool.
const (
	OpenTofu  Kind = "opentofu"
	Terraform Kind = "terraform"
)

// Want is what a step or a unit says about its tool.
type Want struct {
	// Name is its `tool:`, such as opentofu@1.11.5, and empty to follow the default.
	Name string
	Kind Kind
	// KindAssumed says that nothing states the kind, so that Name may change it.
	KindAssumed bool
	// Version, if set, is the exact version that must run.
	Version string
	Pos     diag.Pos
}
