// Package config reads an environment's config.yaml and the files beside it,
// keeping the file and line of every value.
package config

import (
	"github.com/terrace-iac/terrace/host/internal/bundle"
	"github.com/terrace-iac/terrace/host/internal/diag"
)

// Where a config's files lie, in its folder and in the bucket alike.
const (
	MainFile        = "config.yaml"
	LockFile        = "terrace.lock"
	StepsDir        = "config"
	CertificatesDir = "ca-certificates"
)

// The step types that the host renders itself. Any other names an engine plugin.
const (
	TypeTerraform = "terraform"
	TypeArgoCD    = "argocd-apps"
)

// Tree is a config's files, as they are uploaded: with their tags unresolved.
type Tree struct {
	// Path is the main file as the user named it, or empty if the files came
	// from the bucket.
	Path string
	// Files holds MainFile, whatever it is called on disk, and what there is
	// of LockFile, StepsDir and CertificatesDir.
	Files bundle.Files
}

// Text is a scalar as the user wrote it. The zero value is an absent key.
type Text struct {
	Value string
	Pos   diag.Pos
}

// Config is one environment.
type Config struct {
	Tree Tree
	// Prefix is lower-cased and cut to length.
	Prefix        string
	Cloud         Text
	CloudSettings Settings
	// Plugins maps a plugin's name to a version constraint.
	Plugins map[string]Text
	// Graph says that tags and depends_on name everything that a step needs.
	Graph bool
	// UseTerraform is enable_opentofu: false.
	UseTerraform  bool
	Sources       []*Source
	Notifications []*Notification
	Steps         []*Step
	// Certificates holds the files of CertificatesDir by their names within it.
	Certificates bundle.Files
}

// Source is a repository or folder of modules.
type Source struct {
	Pos diag.Pos
	URL Text
	// Version is as written, and empty for "stable".
	Version      Text
	ForceVersion bool
	SkipVersions []Text
	Include      []string
	Exclude      []string
	Username     Text
	Password     Text
	RepoPath     Text
	CAFile       Text
	Insecure     bool
	Settings     Settings
}

// Notification is one notifier and what it subscribes to.
type Notification struct {
	Name    string
	Context Text
	// MessageTypes has the defaults filled in.
	MessageTypes []string
	// Plugin is the entry's key, such as "slack".
	Plugin   Text
	Settings Settings
}

// Step is one OpenTofu root, or one set of Argo CD Applications.
type Step struct {
	Pos  diag.Pos
	Name string
	Type Text
	// The approval keys are empty when absent.
	Approve             string
	ManualApproveRun    string
	ManualApproveUpdate string
	// DependsOn is nil when absent. An empty list says that the step needs
	// only the steps whose outputs it reads.
	DependsOn []Text
	Modules   []*Module
	Settings  Settings
}

// Module is one use of a module in a step.
type Module struct {
	Name   string
	Source Text
	// Version is as written: empty, "stable", a version, or an external module's ref.
	Version      Text
	HTTPUsername Text
	HTTPPassword Text
	Default      bool
}

// Settings is a map that a plugin checks.
type Settings struct {
	Pos diag.Pos
}
