package environment

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/identity"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/environment/store"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/sdk"
)

// roleSetting is the backend's setting that an Environment's role becomes.
const roleSetting = "role_arn"

// Units stands in for config.yaml in an environment of units.
type Units struct {
	// Name is the Environment's, as -e takes it.
	Name   string
	Config *config.Config
	// Dir is the project's root.
	Dir string
	// Names are the units, and Plugins those that they need.
	Names, Plugins []string
	// Store is where their Secrets and ConfigMaps are.
	Store store.Config
	// Copy tells the project from others.
	Copy identity.Copy
}

// Units is nil for an environment of config.yaml.
func (e *Environment) Units() *Units { return e.options.Units }

// checkUnmixed keeps units and a config's steps apart, since each would take the others for leftovers.
func (e *Environment) checkUnmixed(records *ledger.Records) error {
	for _, name := range records.Names() {
		isUnit := records.Step(name).Type == config.TypeUnit
		switch {
		case e.Config == nil || !records.Deployed(name) || isUnit == (e.Units() != nil):
		case isUnit:
			return fmt.Errorf("%s holds units, such as %s; give this config another prefix", e.Identity.Bucket, name)
		default:
			return fmt.Errorf("%s holds the steps of a config.yaml, such as %s; give the Environment another prefix", e.Identity.Bucket, name)
		}
	}
	return nil
}

// UnitSettings are the settings of a unit's bundle. They name its secrets, which
// are read wherever it runs.
type UnitSettings struct {
	worker.Checkout
	// Secrets maps variables to custom parameters.
	Secrets   map[string]string `json:"secrets,omitempty"`
	Store     store.Config      `json:"store,omitzero"`
	Files     []SecretFile      `json:"files,omitempty"`
	CLIConfig *store.Ref        `json:"cli_config,omitempty"`
}

// SecretFile is a Secret's key, as a file in a unit's folder or its home.
type SecretFile struct {
	Secret store.Ref `json:"secret"`
	Key    string    `json:"key"`
	Home   bool      `json:"home,omitempty"`
	Path   string    `json:"path"`
}

// settingsOf reads a unit's bundle.
func settingsOf(packed *bundle.Bundle) (settings UnitSettings, err error) {
	err = json.Unmarshal(packed.Settings, &settings)
	if err == nil && len(packed.Modules) != 1 {
		err = errors.New("it holds no tree")
	}
	if err != nil {
		return settings, fmt.Errorf("the bundle of %s is damaged: %w", packed.Step, err)
	}
	return settings, nil
}

// Store returns the place of Secrets and ConfigMaps.
func (e *Environment) Store(place store.Config) *store.Store {
	opened, _ := e.stores.Get(place, func() (*store.Store, error) { return store.New(place, e.Backend, e.Plugins, e.Secrets), nil })
	return opened
}

func (e *Environment) equipUnit(ctx context.Context, job *worker.Job) error {
	settings, err := settingsOf(job.Bundle)
	if err != nil {
		return err
	}
	// With a backend of its own, a unit takes from the environment only a role to act as.
	job.Checkout = &settings.Checkout
	if settings.Backend == "" || e.settings[roleSetting] != nil {
		if job.State, err = e.State(ctx, job.Bundle.Step); err != nil {
			return err
		}
	}
	job.SessionSecrets, err = e.SessionSecrets(ctx, settings)
	return err
}

// SessionSecrets reads a unit's secrets.
func (e *Environment) SessionSecrets(ctx context.Context, settings UnitSettings) (secrets worker.SessionSecrets, err error) {
	secrets = worker.SessionSecrets{Env: map[string]string{}, Files: bundle.Files{}, HomeFiles: bundle.Files{}}
	for _, name := range slices.Sorted(maps.Keys(settings.Secrets)) {
		if secrets.Env[name], err = e.secretVariable(ctx, settings.Secrets[name]); err != nil {
			return secrets, fmt.Errorf("env.secrets.%s: %w", name, err)
		}
	}
	for _, file := range settings.Files {
		content, err := e.SecretKey(ctx, settings.Store, file.Secret, file.Key)
		if err != nil {
			return secrets, fmt.Errorf("fileMappings: %w", err)
		}
		if file.Home {
			secrets.HomeFiles[file.Path] = bundle.File{Content: content}
		} else {
			secrets.Files[file.Path] = bundle.File{Content: content}
		}
	}
	if settings.CLIConfig == nil {
		return secrets, nil
	}
	keys, err := e.Store(settings.Store).Read(ctx, *settings.CLIConfig)
	if err != nil {
		return secrets, fmt.Errorf("cliConfigSecretRef: %w", err)
	}
	names := slices.Collect(maps.Keys(keys))
	if len(names) != 1 || !strings.HasSuffix(names[0], ".tfrc") {
		return secrets, fmt.Errorf("cliConfigSecretRef: %s must hold one key, whose name ends in .tfrc", settings.CLIConfig)
	}
	secrets.CLIConfig = append([]byte{}, keys[names[0]]...)
	return secrets, nil
}

// SecretKey reads one key of a Secret or a ConfigMap. It returns sdk.ErrNotFound if either is missing.
func (e *Environment) SecretKey(ctx context.Context, place store.Config, object store.Ref, key string) ([]byte, error) {
	keys, err := e.Store(place).Read(ctx, object)
	if _, found := keys[key]; err == nil && !found {
		return nil, fmt.Errorf("key %q of %s: %w; it has %s", key, object, sdk.ErrNotFound, strings.Join(slices.Sorted(maps.Keys(keys)), ", "))
	}
	return keys[key], err
}

// secretVariable passes an object or an array as compact JSON.
func (e *Environment) secretVariable(ctx context.Context, name string) (string, error) {
	parameter, err := e.parameter(ctx, name)
	if errors.Is(err, sdk.ErrNotFound) {
		return "", fmt.Errorf("there is no custom parameter %q; set it with `terrace add-custom --key %s -e ENVIRONMENT`", name, name)
	}
	var compact bytes.Buffer
	if err != nil {
		return parameter.Value, err
	}
	if json.Compact(&compact, []byte(parameter.Value)) != nil || !strings.ContainsAny(compact.String()[:1], "{[") {
		return parameter.Value, nil
	}
	e.Secrets.Add(compact.String())
	e.Secrets.AddJSON(compact.Bytes())
	return compact.String(), nil
}
