package plugin

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestAManifestIsKeptByChecksum(t *testing.T) {
	f, home := newFaulty(t), t.TempDir()
	version := func() string {
		chosen, err := f.host(Options{Home: home, KeepManifests: true}).Installs.choose(t.Context(), "faulty")
		expect.OK(t, err)
		return chosen.Version
	}
	wantText(t, version(), "1.0.0")
	digest, err := FileDigest(filepath.Join(f.binDir, "terrace-plugin-faulty"))
	expect.OK(t, err)
	kept := filepath.Join(home, "cache", "manifests", "faulty-"+digest+".json")
	printed, err := os.ReadFile(kept)
	expect.OK(t, err)

	expect.OK(t, os.WriteFile(kept, []byte(strings.Replace(string(printed), "1.0.0", "7.0.0", 1)), 0o600))
	wantText(t, version(), "7.0.0")
	expect.OK(t, os.WriteFile(kept, printed[:len(printed)/2], 0o600))
	wantText(t, version(), "1.0.0")
}

func TestAScriptIsAskedForItsManifestEachTime(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	writeBinary(t, dir, "terrace-plugin-wrapper", "#!/bin/sh\nexec '"+dir+"/target'\n")
	for _, version := range []string{"1.0.0", "2.0.0"} {
		writeBinary(t, dir, "target", stub("wrapper", version))
		chosen, err := newHost(t, Options{Dirs: []string{dir}, Home: home, KeepManifests: true}).Installs.choose(t.Context(), "wrapper")
		expect.OK(t, err)
		wantText(t, chosen.Version, version)
	}
}
