package e2e

import (
	"fmt"
	"strings"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/registrytest"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

const registryLogin = "    username: " + registrytest.Username + "\n    password: " + registrytest.Password + "\n"

// useRegistry makes the world's source a private registry, which has no release yet.
func (w *world) useRegistry() *registrytest.Registry {
	registry := registrytest.New(w.t)
	w.addToPluginPath("./plugins/sources/oci/cmd/terrace-plugin-oci")
	w.write("ca-certificates/registry.pem", string(registry.CA))
	// Should Sigstore's public root be asked for by mistake, the request goes no further than this.
	w.env = append(w.env, "HTTPS_PROXY=http://127.0.0.1:9")
	w.url = registry.URL("lib")
	return registry
}

// releasedFiles returns the tree of a release of the git source.
func (w *world) releasedFiles(version string) registrytest.Files {
	files := registrytest.Files{}
	for name, content := range w.repo.Files(version, ".") {
		files[name] = plugintest.File{Content: content}
	}
	return files
}

func signedWith(key registrytest.Key) string {
	return fmt.Sprintf("    signature: {public_key: %q}\n", key.Public)
}

// wantModuleSource looks at the main.tf that a step has published.
func (w *world) wantModuleSource(step, want string) {
	w.t.Helper()
	if main := w.read(w.object("steps/dev-" + step + "/main.tf")); !strings.Contains(main, `"`+want+`"`) {
		w.t.Errorf("step %s does not name %s:\n%s", step, want, main)
	}
}

// stopsBeforeAnyPlan wants a command to fail with these words, and OpenTofu not to have planned.
func (w *world) stopsBeforeAnyPlan(command string, phrases ...string) {
	w.t.Helper()
	w.tofuRuns()
	w.exits(1, command).says(phrases...).omits(registrytest.Password)
	expect.Equal(w.t, "plans", w.tofuRuns()["plan"], nil)
}
