package plugin

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// stub is a plugin that only describes itself, and notes in $HOME that it ran.
func stub(name, version string) string {
	return fmt.Sprintf(`#!/bin/sh
[ ! -e "$HOME/ran" ] || echo %[1]s %[2]s >> "$HOME/ran"
echo '{"name": "%[1]s", "version": "%[2]s", "protocols": [1], "kinds": ["notifier"], "capabilities": ["notify"]}'
`, name, version)
}

// watchRuns returns a function that fails the test if a stub has run since.
func watchRuns(t *testing.T) (wantNone func()) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	expect.OK(t, os.WriteFile(filepath.Join(home, "ran"), nil, 0o600))
	return func() {
		t.Helper()
		if ran, err := os.ReadFile(filepath.Join(home, "ran")); err != nil || len(ran) > 0 {
			t.Errorf("executed: %s %v", ran, err)
		}
	}
}

func writeBinary(t *testing.T, dir, name, content string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	expect.OK(t, os.MkdirAll(filepath.Dir(path), 0o755))
	expect.OK(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func writeVersions(t *testing.T, dir string, versions ...string) {
	for _, version := range versions {
		writeBinary(t, dir, versionedPath("chat", version, thisPlatform), stub("chat", version))
	}
}

func constrain(text string) map[string]config.Text {
	return map[string]config.Text{"chat": {Value: text, Pos: diag.Pos{File: "config.yaml", Line: 7}}}
}

func wantChosen(t *testing.T, options Options, want string) binary {
	t.Helper()
	chosen, err := newHost(t, options).Installs.choose(t.Context(), "chat")
	if err != nil || chosen.Version != want {
		t.Fatalf("chose %q, %v; want %s", chosen.Version, err, want)
	}
	return chosen
}

func TestTheFirstFolderWithAnAllowedVersionWins(t *testing.T) {
	flag, variable, home := t.TempDir(), t.TempDir(), t.TempDir()
	t.Setenv(PathEnv, "/no/such/folder:"+variable)
	writeBinary(t, flag, "terrace-plugin-chat", stub("chat", "1.0.0"))
	writeVersions(t, variable, "1.9.0", "1.10.0")
	writeBinary(t, variable, "terrace-plugin-chat", stub("chat", "1.9.5"))
	writeVersions(t, filepath.Join(home, "plugins"), "1.11.0", "2.0.0", "2.1.0-rc.1")
	for constraint, want := range map[string]string{"": "1.0.0", "~> 1.1": "1.10.0", "~> 1.9.0": "1.9.5", "v1.9.0": "1.9.0", ">= 2": "2.0.0", "2.1.0-rc.1": "2.1.0-rc.1"} {
		options := Options{Dirs: []string{flag}, Home: home, Constraints: constrain(constraint)}
		chosen := wantChosen(t, options, want)
		listed, err := newHost(t, options).Installs.List(t.Context())
		if err != nil || len(listed) != 7 {
			t.Fatalf("List = %+v, %v", listed, err)
		}
		for _, one := range listed {
			if one.Chosen != (one.Path == chosen.found.path) || one.Kinds[0] != "notifier" || one.Capabilities[0] != "notify" {
				t.Errorf("with %q the list has %+v", constraint, one)
			}
		}
	}
}

func TestAMissingPluginNamesTheFoldersAndTheCommand(t *testing.T) {
	dir, home := t.TempDir(), t.TempDir()
	writeVersions(t, dir, "1.0.0")
	self, err := executable()
	expect.OK(t, err)
	host := newHost(t, Options{Dirs: []string{dir}, Home: home, Constraints: constrain("~> 2.0")})
	_, err = host.Notifier(t.Context(), "chat")
	wantMessage(t, err, "config.yaml:7", "found 1.0.0", strings.Join([]string{dir, home + "/plugins", filepath.Dir(self)}, "\n    "), "terrace plugin install 'chat@~> 2.0'")
	_, err = host.Notifier(t.Context(), "chatt")
	wantMessage(t, err, "terrace plugin install chatt", `did you mean "chat"?`)
	_, err = host.Backend(t.Context(), "../chat")
	wantMessage(t, err, "no plugin name")
}

func TestWhatOthersCanWriteIsRefused(t *testing.T) {
	wantNoRun := watchRuns(t)
	binary := versionedPath("chat", "1.0.0", thisPlatform)
	for _, open := range []string{".", "chat", filepath.Dir(binary), binary} {
		dir := t.TempDir()
		writeVersions(t, dir, "1.0.0")
		expect.OK(t, os.Chmod(filepath.Join(dir, open), 0o757))
		_, err := newHost(t, Options{Dirs: []string{dir}}).Notifier(t.Context(), "chat")
		wantMessage(t, err, "other users can write", "chmod go-w "+filepath.Join(dir, open))
	}
	linked, shared := t.TempDir(), t.TempDir()
	expect.OK(t, os.Symlink(writeBinary(t, shared, "chat", stub("chat", "1.0.0")), filepath.Join(linked, "terrace-plugin-chat")))
	expect.OK(t, os.Chmod(shared, 0o777))
	_, err := newHost(t, Options{Dirs: []string{linked}}).Notifier(t.Context(), "chat")
	wantMessage(t, err, "other users can write")
	wantNoRun()
}

func TestSelection(t *testing.T) {
	for url, want := range map[string]string{
		"https://h/p": "git", "HTTP://h/p": "git", "ssh://h/p": "git", "git://h/p": "git", "file:///p": "git", "git@h:p": "git",
		"git::https://h/p.git//dir": "git", "oci://h/p": "oci", "s3://bucket": "s3",
	} {
		if got := ForSource(url); got != want {
			t.Errorf("%s selects %s, want %s", url, got, want)
		}
	}
	if ForStepType("argocd-apps") != "argocd" || ForStepType("ansible") != "ansible" {
		t.Error("a step type selects the wrong plugin")
	}
}
