package worker

import (
	"bytes"
	"context"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
)

// A kept lock starts with a comment that says where its checksums were taken.
const (
	platformPrefix = "# Checksums taken on "
	platformLine   = platformPrefix + runtime.GOOS + "_" + runtime.GOARCH + "\n"
)

// ProviderLock is a .terraform.lock.hcl that terrace keeps for a step.
type ProviderLock struct {
	// Constraints are the version constraints that it was made for.
	Constraints string `json:"constraints"`
	Content     []byte `json:"content"`
}

// contentFor returns the lock file that init starts from; nil chooses anew.
func (l ProviderLock) contentFor(constraints string) []byte {
	if l.Constraints != constraints {
		return nil
	}
	content, native := bytes.CutPrefix(l.Content, []byte(platformLine))
	if native || !bytes.HasPrefix(content, []byte(platformPrefix)) {
		return content
	}
	_, content, _ = bytes.Cut(content, []byte("\n"))
	file, problems := hclwrite.ParseConfig(content, ProviderLockFile, hcl.InitialPos)
	if problems.HasErrors() {
		return content
	}
	// Only a registry's "zh:" checksums cover other platforms. Those taken from a
	// mirror or the cache would refuse this one's build of the same version.
	for _, provider := range file.Body().Blocks() {
		hashes := provider.Body().GetAttribute("hashes")
		if hashes != nil && !strings.Contains(string(hashes.BuildTokens(nil).Bytes()), `"zh:`) {
			provider.Body().RemoveAttribute("hashes")
		}
	}
	return file.Bytes()
}

// LockedProviders maps addresses to the versions that init will probably want.
func (j *Job) LockedProviders() map[string]string {
	if files, err := j.Bundle.Files(); err == nil && len(files[ProviderLockFile].Content) > 0 {
		return lockedVersions(files[ProviderLockFile].Content)
	}
	return lockedVersions(j.ProviderLock.Content)
}

// lockedVersions reads a lock file that init has accepted.
func lockedVersions(lock []byte) map[string]string {
	file, problems, refusal := hclfile.Parse(ProviderLockFile, lock)
	if len(lock) == 0 || refusal != nil || problems.HasErrors() {
		return nil
	}
	content, _, _ := file.Body.PartialContent(&hcl.BodySchema{
		Blocks: []hcl.BlockHeaderSchema{{Type: "provider", LabelNames: []string{"address"}}},
	})
	versions := map[string]string{}
	for _, provider := range content.Blocks {
		versions[provider.Labels[0]] = hclfile.Argument(provider, "version", lock)
	}
	return versions
}

// providersInstalled notices a cache or a mirror that was emptied, into which
// the work folder only has links.
func (f *folder) providersInstalled(lock []byte) bool {
	for address, version := range lockedVersions(lock) {
		builds, _ := os.ReadDir(f.path(providersDir + "/" + address + "/" + version))
		if len(builds) == 0 {
			return false
		}
		for _, build := range builds {
			if !f.exists(providersDir + "/" + address + "/" + version + "/" + build.Name()) {
				return false
			}
		}
	}
	return true
}

// ProviderCache is where a Job.CacheDir keeps providers, each in a folder ADDRESS/VERSION/OS_ARCH.
func ProviderCache(cacheDir string) string { return filepath.Join(cacheDir, "providers") }

// useCache makes an init use the shared provider cache, which is not safe for
// two at once. The lock is its standard input, and so lasts as long as it does.
func (t *tofu) useCache(ctx context.Context, init *command) (release func(), err error) {
	cache, err := filepath.Abs(ProviderCache(t.job.CacheDir))
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(cache, 0o700); err != nil {
		return nil, err
	}
	waited := false
	lock, err := lockFile(ctx, cache+".lock", os.O_RDWR|os.O_CREATE, func() {
		waited = true
		t.job.Phase(PhaseWaitCache)
	})
	if err != nil {
		return nil, err
	}
	if waited {
		t.job.Phase(PhaseInit)
	}
	init.stdin = lock
	// Without the second variable, each step that has no lock yet downloads the
	// provider again, and writes it over a binary that other steps are running.
	init.env = append(init.env, "TF_PLUGIN_CACHE_DIR="+cache, "TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE=1")
	return func() { _ = unlock(lock) }, nil
}
