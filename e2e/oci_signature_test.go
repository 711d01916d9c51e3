package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/registrytest"
	"github.com/terrace-iac/terrace/internal/testing/registrytest/keyless"
)

func TestOCIIndexPushedByOrasAndSignedByCosign(t *testing.T) {
	w := newWorld(t)
	registry, dir := w.useRegistry(), t.TempDir()
	key := registry.NewKey()
	publish := func(version string) string {
		name := "index-" + version + ".zip"
		w.check(os.WriteFile(filepath.Join(dir, name), registrytest.Zip(t, w.releasedFiles("v"+version)), 0o600))
		return registry.OrasPush(dir, "lib/index", version, "--artifact-type", "application/vnd.entigo.agentpkg", name+":archive/zip")
	}
	first := publish("1.0.0")
	w.configureWith(registryLogin+signedWith(key), step("net", "app", "", "manual_approve_update: removes"))
	w.stopsBeforeAnyPlan("run", first, "has no signature")
	registry.CosignSign(key, registrytest.Bundle, "lib/index", first)
	expect.Equal(t, "run", w.roll(0, "run"), "net:applied")

	w.release("v1.1.0", extra("app", "second"))
	second := publish("1.1.0")
	registry.CosignSign(registry.NewKey(), registrytest.Classic, "lib/index", second)
	w.stopsBeforeAnyPlan("update", second, "no valid signature")
	registry.CosignSign(key, registrytest.Classic, "lib/index", second)
	expect.Equal(t, "update", w.roll(0, "update"), "net:applied")
}

// The signed source feeds the second step, so the first must not be planned either.
func TestOCIKeylessFaultsStopTheRunBeforeAnyPlan(t *testing.T) {
	w := newWorld(t)
	git := w.url
	registry, sigstore := w.useRegistry(), keyless.New(t)
	w.write("trusted_root.json", string(sigstore.TrustRoot()))
	w.env = append(w.env, "OFFLINE_TRUST_BUNDLE=trusted_root.json")
	index := registry.Release("lib", "v1.0.0", w.releasedFiles("v1.0.0"))
	w.configureWith(registryLogin+"    verify_signature: true\n    include: [test/app]\n  - url: "+git, step("first", "other", ""), step("net", "app", ""))
	sign := func(digest string, by keyless.Signer) {
		sigstore.Sign(registry, registrytest.Classic, "lib/index", index.Digest, digest, by)
	}

	sign(index.Digest, keyless.Signer{Identity: "stranger@example.org", Issuer: keyless.Official.Issuer})
	w.stopsBeforeAnyPlan("run", "it was made by stranger@example.org")
	sign(index.Packages["test/app"], keyless.Official)
	w.stopsBeforeAnyPlan("run", "it is for another digest")
	expect.Equal(t, "verified", decode[listedSources](w.exits(1, "source", "list", "--json").says("it is for another digest")).Sources[0].Verified, false)
	sign(index.Digest, keyless.Official)
	registry.Corrupt(index.Layer)
	w.stopsBeforeAnyPlan("run", index.Layer, "does not match its digest")

	registry.Intercept(nil)
	listed := decode[listedSources](w.ok("source", "list", "--json")).Sources[0]
	expect.Equal(t, "the list", fmt.Sprintf("%v %v %s %t", listed.Releases, listed.Modules, listed.Revision, listed.Verified), "[v1.0.0] [test/app test/other] 1.0.0@"+index.Digest+" true")
	expect.Equal(t, "signer", listed.Signer, keyless.Official.Identity+" from "+keyless.Official.Issuer)
	expect.Equal(t, "run", w.roll(0, "run"), "first:applied net:applied")
	w.wantModuleSource("net", w.url+"/test/app?digest="+index.Packages["test/app"])
}

// The update asks about these releases ahead of time, and skips them without rendering.
func TestAnUnsignedReleaseEndsAStretchOfSkips(t *testing.T) {
	w := newWorld(t)
	registry, sigstore := w.useRegistry(), keyless.New(t)
	w.write("trusted_root.json", string(sigstore.TrustRoot()))
	w.env = append(w.env, "OFFLINE_TRUST_BUNDLE=trusted_root.json")
	publish := func(patch int, signed bool) string {
		index := registry.Release("lib", fmt.Sprint("v1.0.", patch), w.releasedFiles("v1.0.0"))
		if signed {
			sigstore.Sign(registry, registrytest.Classic, "lib/index", index.Digest, index.Digest, keyless.Official)
		}
		return index.Digest
	}
	publish(0, true)
	w.configureWith(registryLogin+"    verify_signature: true", step("net", "app", ""))
	w.ok("run")
	var unsigned string
	for patch := 1; patch <= 8; patch++ {
		if digest := publish(patch, patch != 7); patch == 7 {
			unsigned = digest
		}
	}
	w.exits(1, "update").says(unsigned, "has no signature")
	expect.Equal(t, "the version", w.versions(), "v1.0.6")
}
