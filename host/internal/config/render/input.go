// Package render turns a step into its files. It does no I/O of its own.
package render

import (
	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/sdk"
)

// Input is one step at one release.
type Input struct {
	Config  *config.Config
	Step    *config.Step
	Backend sdk.BackendDescription
	// Modules holds the step's modules by name.
	Modules map[string]Module
	// AllModules holds the modules of every step that could be read, to check
	// the tags that name their outputs.
	AllModules map[*config.Module]Module
	// Providers holds the sources' providers/ folder by file name, such as "base.tf".
	Providers map[string]SourceFile
	// Versions holds the version of every module of the config, for .agent.version.
	Versions map[*config.Module]string
}

// Module is a module at the version to render. An external one has no files.
type Module struct {
	Location sdk.Location
	// Files holds those files at the top of its folder that Reads accepts, by name.
	Files map[string]SourceFile
}

// SourceFile is a file of a module source.
type SourceFile struct {
	// Name is what messages call the file.
	Name    string
	Content []byte
}

// Facts is everything that tags read from outside the config.
type Facts struct {
	Identity sdk.Identity
	// File names the facts file, if these come from one.
	File string
	// Outputs returns a step's outputs, and nil if it has none yet.
	Outputs func(step string) (plan.Outputs, error)
	// Parameter returns sdk.ErrNotFound for a missing name.
	Parameter func(name string) (sdk.Parameter, error)
}

// Result is a rendered step.
type Result struct {
	// Files is the step's folder, without backend.conf.
	Files bundle.Files
	// Content is a hash of Files and Settings with module addresses, refs and
	// .agent.version values left out.
	Content []byte
	// VersionMatters says that a version chose a parameter, and so may change Content.
	VersionMatters bool
	// Addresses holds each module's source argument as it was rendered, by name.
	Addresses map[string]string
	// Settings is for the step's engine.
	Settings sdk.Settings
	Warnings diag.List
	// Secrets are the texts that tags put a short secret into. Within a word, a masker would not find that.
	Secrets []string
	// HasUnmaskable says that Files must go through WithoutUnmaskable before they are published.
	HasUnmaskable bool
}

// Need is another step whose outputs a step reads.
type Need struct {
	Step string
	// Optional says that every tag that names the step can do without it.
	Optional bool
	// Pos is the first such tag, a required one if there is any.
	Pos diag.Pos
}
