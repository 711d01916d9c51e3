package render

import (
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/sdk"
)

// proxied is a step whose modules lie on host. The proxy is the module lan of step base, whose output id is net-1.
func proxied(t *testing.T, stepType, host string) Input {
	in := withInputs(t, stepType, "", nil)
	in.Config.UseOCIProxy.On = true
	in.Backend.RegistryProxy = sdk.RegistryProxy{Module: "x/network", Outputs: map[string]string{"ghcr.io": "id", "public.ecr.aws": "absent", "odd.test": "subnets"}}
	for name := range in.Modules {
		in.Modules[name] = Module{Location: sdk.Location{
			ModuleSource: "oci://" + host + "/lib/" + name + "?digest=sha256:1", RepoURL: host + "/lib/k8s", Chart: name, TargetRevision: "1.2.0",
		}}
	}
	return in
}

func TestTheProxyReplacesOnlyTheHost(t *testing.T) {
	in := proxied(t, config.TypeTerraform, "ghcr.io")
	result, direct := mustRender(t, in), mustRender(t, proxied(t, config.TypeTerraform, "other.test"))
	const address = "oci://net-1/lib/web?digest=sha256:1"
	wantHCL(t, result.Files["main.tf"], `source = "`+address+`"`)
	if result.Addresses["web"] != address || !slices.Equal(result.Content, direct.Content) {
		t.Errorf("the address is %s, or it is part of the content key", result.Addresses["web"])
	}
	if needs, _ := Needs(in); len(needs) != 1 || needs[0].Step != "base" || !needs[0].Optional {
		t.Errorf("the step does not wait for the proxy: %+v", needs)
	}
	application := string(mustRender(t, proxied(t, config.TypeArgoCD, "ghcr.io")).Files["web.yaml"].Content)
	if !strings.Contains(application, "repoURL: net-1/lib/k8s\n") || !strings.Contains(application, "chart: web\n") {
		t.Errorf("the Application:\n%s", application)
	}
	if _, err := Step(proxied(t, config.TypeTerraform, "odd.test"), sampleFacts()); err == nil || !strings.Contains(err.Error(), "no registry's address") {
		t.Errorf("an output that is a list gave %v", err)
	}
}

func TestWhenTheProxyIsNotUsed(t *testing.T) {
	for name, c := range map[string]struct {
		host, module string
		warns        bool
	}{
		"another registry":      {host: "other.test", module: "x/network"},
		"its output is missing": {host: "public.ecr.aws", module: "x/network"},
		"it was never applied":  {host: "ghcr.io", module: "x/database"},
		"its own step":          {host: "ghcr.io", module: "x/cache"},
		"no step has it":        {host: "ghcr.io", module: "x/proxy", warns: true},
		"the backend has none":  {host: "ghcr.io", warns: true},
	} {
		in := proxied(t, config.TypeTerraform, c.host)
		in.Backend.RegistryProxy.Module = c.module
		result := mustRender(t, in)
		if !strings.HasPrefix(result.Addresses["web"], "oci://"+c.host+"/") || strings.Contains(result.Warnings.Error(), "has no effect") != c.warns {
			t.Errorf("%s: the address is %s, with the warnings %q", name, result.Addresses["web"], result.Warnings)
		}
	}
}

func TestAStepAboveTheProxyTakesItWithoutWaiting(t *testing.T) {
	in := proxied(t, config.TypeTerraform, "ghcr.io")
	slices.Reverse(in.Config.Steps)
	if needs, _ := Needs(in); len(needs) > 0 || !strings.HasPrefix(mustRender(t, in).Addresses["web"], "oci://net-1/") {
		t.Errorf("it needs %+v, or does not use the proxy", needs)
	}
}
