// Package pipelines is the front end for a Terragrunt repository: its
// .gruntwork configuration, the units that a range of commits changes, and the
// role that each runs under.
package pipelines

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

const (
	globalDir = ".gruntwork"
	localFile = "gruntwork.hcl"
	unitFile  = "terragrunt.hcl"
	stackFile = "terragrunt.stack.hcl"
)

// Setting is a value and its place. From is nil for a default.
type Setting[T any] struct {
	Value T         `json:"value"`
	From  *diag.Pos `json:"from"`
}

func (s Setting[T]) or(other Setting[T]) Setting[T] {
	if s.From == nil {
		return other
	}
	return s
}

// Repository is the repository block.
type Repository struct {
	DeployBranch       Setting[string] `json:"deploy_branch_name"`
	ConsolidateChanged Setting[bool]   `json:"consolidate_added_or_changed"`
	ConsolidateDeleted Setting[bool]   `json:"consolidate_deleted"`
}

const oidcBlock = "aws_oidc"

// OIDCPlugin names the backend that serves the authentication block, which is called PLUGIN_oidc.
func OIDCPlugin() string { return strings.TrimSuffix(oidcBlock, "_oidc") }

// OIDC is an aws_oidc block.
type OIDC struct {
	Account   Setting[string] `json:"account_id"`
	PlanRole  Setting[string] `json:"plan_iam_role_arn"`
	ApplyRole Setting[string] `json:"apply_iam_role_arn"`
	Region    Setting[string] `json:"region"`
	Seconds   Setting[int]    `json:"session_duration"`
}

// UnitConfig is what applies to one unit. Either of the pointers may be nil.
type UnitConfig struct {
	Path        string           `json:"path"`
	Environment *Setting[string] `json:"environment"`
	OIDC        *OIDC            `json:"aws_oidc"`
}

type environment struct {
	name     Setting[string]
	patterns []string
	oidc     *OIDC
}

// Config is the global configuration.
type Config struct {
	// Root holds the .gruntwork folder. Units and files are named from there.
	Root       string
	Repository Repository

	environments []environment
	scope        *hcl.EvalContext
}

// findRoot returns the nearest folder from dir upward that has a .gruntwork
// folder. The search ends at the top of a git repository, which is the answer
// if there is none; outside a repository, dir is.
func findRoot(dir string) string {
	for at := dir; ; at = filepath.Dir(at) {
		if _, err := os.Lstat(filepath.Join(at, ".git")); err == nil || isDir(filepath.Join(at, globalDir)) {
			return at
		}
		if at == filepath.Dir(at) {
			return dir
		}
	}
}

func isDir(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.IsDir()
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && !info.IsDir()
}

// loadConfig reads the .gruntwork folder in root, which may have none.
func loadConfig(root string) (*Config, error) {
	d := newDecoder(root, nil)
	var blocks hcl.Blocks
	err := fs.WalkDir(os.DirFS(root), globalDir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && path.Ext(name) == ".hcl" {
			blocks = append(blocks, d.file(name, true)...)
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	// Without the accounts, every expression over them would be a further mistake.
	d.scope = d.accounts(d.atMostOne(blocks, "aws"))
	if d.diags.Err() != nil {
		return nil, d.diags.Err()
	}
	c := &Config{Root: root, scope: d.scope, Repository: d.repository(d.atMostOne(blocks, "repository"))}
	for _, block := range d.uniquelyNamed(blocks.OfType("environment")) {
		c.environments = append(c.environments, d.environment(block))
	}
	if err := d.diags.Err(); err != nil {
		return nil, err
	}
	return c, nil
}

// Unit lays a unit's own file over its environment, and that over the defaults.
func (c *Config) Unit(name string) (UnitConfig, error) {
	unit, d := UnitConfig{Path: name}, newDecoder(c.Root, c.scope)
	var inherited, own *OIDC
	for _, env := range c.environments {
		switch {
		case !env.matches(name):
		case unit.Environment != nil:
			d.mistake(*env.name.From, "narrow the paths of one filter",
				"unit %s matches the environment %q and also %q (%s)", name, env.name.Value, unit.Environment.Value, unit.Environment.From)
		default:
			unit.Environment, inherited = &env.name, env.oidc
		}
	}
	if file := path.Join(name, localFile); isFile(filepath.Join(c.Root, file)) {
		if block := d.atMostOne(d.file(file, false), "unit"); block != nil {
			own = d.authentication(block, d.content(block, nil, "authentication"))
		}
	}
	if chosen := cmp.Or(own, inherited); chosen != nil {
		merged, under := *chosen, cmp.Or(inherited, own)
		merged.Region = merged.Region.or(under.Region).or(Setting[string]{Value: "us-east-1"})
		merged.Seconds = merged.Seconds.or(under.Seconds).or(Setting[int]{Value: 3600})
		unit.OIDC = &merged
	}
	return unit, d.diags.Err()
}

// authentication is Unit for a unit that has to run.
func (c *Config) authentication(name string) (*OIDC, error) {
	unit, err := c.Unit(name)
	if err == nil && unit.OIDC == nil {
		err = diag.Errorf(diag.Pos{File: path.Join(name, unitFile)},
			fmt.Sprintf("add it to the filter of an environment in %s/, or give it a %s with a unit block", globalDir, localFile),
			"unit %s cannot authenticate: no authentication block applies to it", name)
	}
	return unit.OIDC, err
}

// matches also tries the folders above the unit, so that prod/* reaches prod/eu/vpc.
func (e environment) matches(unit string) bool {
	for dir := unit; ; dir = path.Dir(dir) {
		if slices.ContainsFunc(e.patterns, func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, dir) }) {
			return true
		}
		if path.Dir(dir) == "." || path.Dir(dir) == dir {
			return slices.Contains(e.patterns, ".")
		}
	}
}

// relative names a path from root, with slashes.
func relative(root, name string) string {
	if from, err := filepath.Rel(root, name); err == nil {
		name = from
	}
	return filepath.ToSlash(filepath.Clean(name))
}
