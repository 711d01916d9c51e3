package git

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/plugins/internal/sourcetar"
	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

func open(t *testing.T, config sdk.SourceConfig) sdk.Repository {
	t.Helper()
	if config.CacheDir == "" {
		config.CacheDir = t.TempDir()
	}
	repository, err := plugintest.Connect(t, Plugin).Source.Open(t.Context(), config)
	expect.OK(t, err)
	return repository
}

// released makes a repository in which the file "version" holds each tag.
func released(t *testing.T, tags ...string) *gittest.Repo {
	repo := gittest.New(t)
	release(repo, tags...)
	return repo
}

func release(repo *gittest.Repo, tags ...string) {
	for _, tag := range tags {
		repo.Write(map[string]string{"version": tag})
		repo.Release(tag)
	}
}

func wantVersionAt(t *testing.T, repository sdk.Repository, ref, want string) {
	t.Helper()
	revision, err := repository.Resolve(t.Context(), sdk.Ref{Any: ref})
	expect.OK(t, err)
	if got, err := repository.ReadFile(t.Context(), revision.ID, "version"); err != nil || string(got) != want {
		t.Errorf("at %q the version is %q, %v; want %q", ref, got, err, want)
	}
}

const wrongPassword = "wr0ng"

func wantFailure(t *testing.T, repository sdk.Repository, phrase string) (denied bool) {
	t.Helper()
	_, err := repository.Versions(t.Context())
	if err == nil || !strings.Contains(err.Error(), phrase) || errors.Is(err, sdk.ErrNotFound) {
		t.Fatalf("got %v; want %q, and not an error that reads as a missing module", err, phrase)
	}
	if strings.Contains(err.Error(), wrongPassword) {
		t.Errorf("the password is in %q", err)
	}
	return errors.Is(err, sdk.ErrDenied)
}

func useHome(t *testing.T, home string) {
	t.Setenv("HOME", home)
	t.Setenv("SSH_AUTH_SOCK", "")
	t.Setenv("SSH_KNOWN_HOSTS", filepath.Join(home, ".ssh", "known_hosts"))
}

func TestConformance(t *testing.T) {
	testkit.Slow(t) // Its subtests share a repository, which cannot skip for them.
	var repo *gittest.Repo
	owner := t
	for name, serve := range map[string]func(*testing.T) sdk.SourceConfig{
		"file": func(*testing.T) sdk.SourceConfig { return sdk.SourceConfig{URL: "file://" + repo.Dir} },
		"https": func(*testing.T) sdk.SourceConfig {
			url, ca := repo.ServeTLSWith(gittest.RequireBearerToken("t0ken", repo.Handler()))
			return sdk.SourceConfig{URL: url, CACertificates: ca, BearerToken: "t0ken"}
		},
		"ssh": func(t *testing.T) sdk.SourceConfig {
			server := repo.ServeSSH()
			useHome(t, t.TempDir())
			return sdk.SourceConfig{URL: server.URL, SSH: sdk.SSHLogin{Key: server.KeyFile, KnownHosts: server.KnownHosts}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			plugintest.Source(t, Plugin, func(t *testing.T, releases []plugintest.Release) sdk.SourceConfig {
				if repo == nil {
					repo = publish(owner, releases)
				}
				return serve(t)
			})
		})
	}
}

func publish(t *testing.T, releases []plugintest.Release) *gittest.Repo {
	repo := gittest.New(t)
	repo.Git("config", "core.compression", "0")
	for _, release := range releases {
		repo.Git("rm", "-r", "--quiet", "--ignore-unmatch", ".")
		for path, file := range release.Files {
			if file.Target != "" {
				repo.Symlink(path, file.Target)
				continue
			}
			repo.Write(map[string]string{path: string(file.Content)})
			expect.OK(t, os.Chmod(filepath.Join(repo.Dir, path), map[bool]os.FileMode{false: 0o644, true: 0o755}[file.Executable]))
		}
		repo.Release(release.Version)
	}
	return repo
}

func TestEveryKindOfRef(t *testing.T) {
	repo := released(t, "v1", "v2")
	repo.Git("branch", "feature/x", "v1")
	repo.Git("branch", "v2", "v1")
	repo.Git("tag", "--message", "a tag of a tag", "nested", "refs/tags/v2")
	repo.Write(map[string]string{"version": "untagged"})
	repo.Git("commit", "--all", "--message", "untagged")
	untagged := repo.Git("rev-parse", "HEAD")
	release(repo, "v3")
	for _, url := range []string{repo.ServeHTTP(), "file://" + repo.Dir} {
		repository := open(t, sdk.SourceConfig{URL: url})
		for ref, want := range map[string]string{
			"": "v3", "main": "v3", "v1": "v1", "v2": "v2", "refs/heads/v2": "v1", "feature/x": "v1", "nested": "v2", untagged: "untagged", untagged[:7]: "untagged",
		} {
			wantVersionAt(t, repository, ref, want)
		}
		for _, ref := range []string{"none", "abcdef0", strings.Repeat("a", 40)} {
			if _, err := repository.Resolve(t.Context(), sdk.Ref{Any: ref}); !errors.Is(err, sdk.ErrNotFound) {
				t.Errorf("Resolve(%q) at %s gave %v", ref, url, err)
			}
		}
	}
}

func TestDetachedHead(t *testing.T) {
	repo := released(t, "v1")
	repo.Git("checkout", "--quiet", "--detach")
	repo.Write(map[string]string{"version": "detached"})
	repo.Git("commit", "--all", "--message", "on no branch")
	for _, url := range []string{repo.ServeHTTP(), "file://" + repo.Dir} {
		repository := open(t, sdk.SourceConfig{URL: url})
		wantVersionAt(t, repository, "", "detached")
		wantVersionAt(t, repository, "main", "v1")
	}
}

func TestEmptyRepository(t *testing.T) {
	repository := open(t, sdk.SourceConfig{URL: gittest.New(t).ServeHTTP()})
	if versions, err := repository.Versions(t.Context()); err != nil || len(versions) > 0 {
		t.Errorf("Versions = %q, %v", versions, err)
	}
	if _, err := repository.Resolve(t.Context(), sdk.Ref{}); !errors.Is(err, sdk.ErrNotFound) {
		t.Errorf("Resolve gave %v", err)
	}
}

func TestSubmoduleIsRefusedByName(t *testing.T) {
	repo := released(t, "v1")
	repo.Git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("1", 40)+",modules/a/vendor")
	repo.Git("commit", "--message", "submodule")
	repository := open(t, sdk.SourceConfig{URL: repo.ServeHTTP()})
	revision, err := repository.Resolve(t.Context(), sdk.Ref{})
	expect.OK(t, err)
	expect.OK(t, repository.Archive(t.Context(), revision.ID, []string{"version"}, io.Discard))
	_, below := repository.Stat(t.Context(), revision.ID, "modules/a/vendor/main.tf")
	for _, err := range []error{below, repository.Archive(t.Context(), revision.ID, []string{"modules"}, io.Discard)} {
		if !errors.Is(err, sdk.ErrUnsupported) || !strings.Contains(err.Error(), "modules/a/vendor is a git submodule") {
			t.Errorf("got %v", err)
		}
	}
}

func TestFilesPastTheLimitAreRefusedBeforeAnyIsSent(t *testing.T) {
	const size = 16 << 20
	repo := released(t, "v1")
	repo.Write(map[string]string{"large": strings.Repeat("0", size)})
	blob, add := repo.Git("hash-object", "-w", "large"), []string{"update-index", "--add"}
	for i := range sourcetar.MaxBytes/size + 1 {
		add = append(add, "--cacheinfo", fmt.Sprintf("100644,%s,copies/%02d", blob, i))
	}
	repo.Git(add...)
	repo.Git("commit", "--quiet", "--message", "copies") // A summary would read every copy.
	repository := open(t, sdk.SourceConfig{URL: "file://" + repo.Dir})
	revision, err := repository.Resolve(t.Context(), sdk.Ref{})
	expect.OK(t, err)
	var sent strings.Builder
	err = repository.Archive(t.Context(), revision.ID, []string{"copies"}, &sent)
	if err == nil || !strings.Contains(err.Error(), "copies/64 takes the files past the limit of 1 GiB") || sent.Len() > 0 {
		t.Errorf("got %v after %d bytes", err, sent.Len())
	}
}

func TestLocate(t *testing.T) {
	for url, want := range map[string]string{
		"https://git.test/team/modules":                  "https://git.test/team/modules.git",
		"https://git.test/team/modules.git/":             "https://git.test/team/modules.git",
		"https://user:secret@git.test/modules":           "https://git.test/modules.git",
		"https://token@git.test/modules":                 "https://git.test/modules.git",
		"https://dev.azure.com/org/project/_git/mod":     "https://dev.azure.com/org/project/_git/mod",
		"https://org@dev.azure.com/org/project/_git/mod": "https://org@dev.azure.com/org/project/_git/mod",
		"git@ssh.dev.azure.com:v3/org/project/mod":       "git@ssh.dev.azure.com:v3/org/project/mod",
		"git@git.test:team/modules":                      "git@git.test:team/modules.git",
		"ssh://git:secret@git.test:2222/modules":         "ssh://git@git.test:2222/modules.git",
		"file:///srv/modules":                            "file:///srv/modules",
	} {
		got, err := open(t, sdk.SourceConfig{URL: url}).Locate(t.Context(), "v1.0.0+b", "modules/aws/vpc")
		if err != nil || got != (sdk.Location{ModuleSource: "git::" + want + "//modules/aws/vpc?ref=v1.0.0%2Bb", RepoURL: want, TargetRevision: "v1.0.0+b", Path: "modules/aws/vpc"}) {
			t.Errorf("%s is located at %+v, %v", url, got, err)
		}
	}
	if root, err := open(t, sdk.SourceConfig{URL: "https://git.test/m"}).Locate(t.Context(), "", "."); err != nil || root.ModuleSource != "git::https://git.test/m.git" {
		t.Errorf("the root is located at %+v, %v", root, err)
	}
}

func TestBadURLsAreProblemsThatHideThePassword(t *testing.T) {
	for _, url := range []string{"modules", "https://u:secret@", "https://u:secret@host:port/x", "https://host/x?token=secret", "u:secret@host:path", "file://relative/x"} {
		_, err := Plugin.Source.Open(t.Context(), sdk.SourceConfig{URL: url, CacheDir: t.TempDir()})
		if problems, ok := errors.AsType[sdk.Problems](err); !ok || !slices.Equal(problems[0].Path, []string{"url"}) || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave %v", url, err)
		}
	}
	wantFailure(t, open(t, sdk.SourceConfig{URL: "file://" + t.TempDir()}), "is no git repository")
}
