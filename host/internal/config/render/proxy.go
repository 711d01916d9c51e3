package render

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/sdk"
)

// location is a module's address, with the registry proxy in the place of its host where one applies.
func (r *renderer) location(module *config.Module) sdk.Location {
	location := r.Modules[module.Name].Location
	address, inRegistry := strings.CutPrefix(location.ModuleSource, config.OCIScheme)
	if !inRegistry || !r.Config.UseOCIProxy.On {
		return location
	}
	host, _, _ := strings.Cut(address, "/")
	if proxy := r.proxyOf(strings.ToLower(host)); proxy != "" {
		location.ModuleSource = strings.Replace(location.ModuleSource, host, proxy, 1)
		location.RepoURL = strings.Replace(location.RepoURL, host, proxy, 1)
	}
	return location
}

// proxyOf is empty while there is no proxy for a host.
func (r *renderer) proxyOf(host string) string {
	output := r.Backend.RegistryProxy.Outputs[host]
	step, module := proxyModule(r.Config, r.Backend)
	if output == "" || step == nil || step == r.Step {
		return ""
	}
	// A step above the proxy's does not wait for it, and takes it once it is there.
	if _, noted := r.needs[step.Name]; !noted && slices.Index(r.Config.Steps, step) < slices.Index(r.Config.Steps, r.Step) {
		r.needs[step.Name] = Need{Step: step.Name, Optional: true, Pos: r.Config.UseOCIProxy.Pos}
	}
	if r.facts == nil || r.outputsUnknown {
		return ""
	}
	outputs, err := r.facts.Outputs(step.Name)
	if err != nil {
		r.failure = fmt.Errorf("use_oci_proxy: read the outputs of step %s: %w", step.Name, err)
	}
	var proxy string
	if stored := outputs[storedName(module, output)].Value; len(stored) > 0 && json.Unmarshal(stored, &proxy) != nil {
		r.diagnostics.Add(module.Pos, fmt.Sprintf("output %s of module %q is no registry's address", output, module.Name), "make it a text such as HOST/PATH, or remove use_oci_proxy")
	}
	return strings.TrimSuffix(strings.TrimPrefix(proxy, config.OCIScheme), "/")
}

func proxyModule(cfg *config.Config, backend sdk.BackendDescription) (*config.Step, *config.Module) {
	for _, step := range cfg.Steps {
		for _, module := range step.Modules {
			if module.Source.Value == backend.RegistryProxy.Module {
				return step, module
			}
		}
	}
	return nil, nil
}

// checkProxy warns of a use_oci_proxy that can have no effect.
func (r *renderer) checkProxy() {
	asked, wanted := r.Config.UseOCIProxy, r.Backend.RegistryProxy.Module
	if !asked.On {
		return
	}
	if wanted == "" {
		r.diagnostics.Warn(asked.Pos, "use_oci_proxy has no effect, because this backend has no registry proxy", "remove it")
	} else if step, _ := proxyModule(r.Config, r.Backend); step == nil {
		r.diagnostics.Warn(asked.Pos, "use_oci_proxy has no effect, because no step has the module "+wanted, "add that module, or remove the key")
	}
}
