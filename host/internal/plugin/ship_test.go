package plugin

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

func contentOf(t *testing.T, shipment Shipment, err error) string {
	t.Helper()
	expect.OK(t, err)
	file, err := shipment.Open(t.Context())
	expect.OK(t, err)
	defer file.Close()
	content, err := io.ReadAll(file)
	expect.OK(t, err)
	wantText(t, sum(string(content)), shipment.SHA256)
	return string(content)
}

func TestAPluginIsShippedForAnotherPlatformAtTheVersionThatRunsHere(t *testing.T) {
	options := Options{Home: t.TempDir(), Index: publish(t, t.TempDir(), "1.0.0", "2.0.0"), Constraints: constrain("< 2")}
	install(t, options, "chat", "")
	shipment, err := newHost(t, options).Ship(t.Context(), "chat", otherPlatform)
	wantText(t, contentOf(t, shipment, err), "foreign 1.0.0")

	_, err = newHost(t, lock(t, options, LockRequest{}, "chat 1.0.0 pinned")).Ship(t.Context(), "chat", otherPlatform)
	wantMessage(t, err, "terrace.lock:3", "terrace plugin lock --platform "+otherPlatform)
	_, err = newHost(t, options).Ship(t.Context(), "chat", "linux/s390x")
	wantMessage(t, err, "jobs run on linux/s390x", "--pipeline-type local")
}

// The aws plugin stands for any backend with jobs.
func TestTheLockPinsTheWorkerForJobs(t *testing.T) {
	options := shipped(t, "./plugins/aws/cmd/terrace-plugin-aws")
	options.Home, options.Version, options.Index = t.TempDir(), "v3.1.0", t.TempDir()
	archive := tarGzOf(t, map[string]string{"bin/terrace": "the release", "bin/terrace-plugin-aws": "its plugin"})
	writeBinary(t, options.Index, "release.tar.gz", archive)
	offer := func(version string) string {
		return fmt.Sprintf(`{"version": %q, "platforms": {"linux/amd64": {"url": "release.tar.gz", "sha256": %q}}}`, version, sum(archive))
	}
	writeBinary(t, options.Index, indexFile, fmt.Sprintf(`{"format": 1, "plugins": {"terrace": [%s]}}`, offer("3.0.0")))

	unpinned := newHost(t, options)
	shipment, err := unpinned.Installs.ShipTerrace(t.Context(), "v3.0.0", "linux/amd64")
	wantText(t, contentOf(t, shipment, err), "the release")
	_, err = unpinned.Installs.ShipTerrace(t.Context(), "v1.9.3", "linux/amd64")
	if !errors.Is(err, sdk.ErrNotFound) {
		t.Errorf("a version that is not offered: %v", err)
	}
	if thisPlatform != "linux/amd64" {
		return
	}

	path := filepath.Join(t.TempDir(), "terrace.lock")
	outcomes, err := unpinned.Installs.Lock(t.Context(), path, LockRequest{Names: []string{"aws"}, Backend: "aws"})
	expect.OK(t, err)
	wantText(t, summary(outcomes[1:]), "terrace 3.1.0 pinned")
	options.Lock, err = os.ReadFile(path)
	expect.OK(t, err)
	options.Version = "v3.2.0"
	worker, err := newHost(t, options).Installs.ShipWorker(t.Context(), "linux/amd64")
	contentOf(t, worker, err)
	wantText(t, worker.File+" "+worker.Version, "terrace 3.1.0")
}

func TestAPinnedWorkerIsFetchedOnlyWhenItsBytesAreNeeded(t *testing.T) {
	origin := filepath.Join(t.TempDir(), "terrace")
	host := newHost(t, Options{Home: t.TempDir(), Version: "devel", Lock: fmt.Appendf(nil,
		"format: 1\nworker:\n  version: 1.0.0\n  platforms:\n    %s: {origin: %q, sha256: %s}\n", otherPlatform, origin, sum("foreign worker"))})
	worker, err := host.Installs.ShipWorker(t.Context(), otherPlatform)
	expect.OK(t, err)
	expect.OK(t, os.WriteFile(origin, []byte("another build"), 0o600))
	_, err = worker.Open(t.Context())
	wantMessage(t, err, "terrace.lock:5", "does not hold a binary with the pinned checksum")
	expect.OK(t, os.WriteFile(origin, []byte("foreign worker"), 0o600))
	wantText(t, contentOf(t, worker, nil), "foreign worker")
}
