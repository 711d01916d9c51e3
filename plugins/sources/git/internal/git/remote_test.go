package git

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/sdk"
)

func TestEitherSpellingReachesTheOther(t *testing.T) {
	repo := released(t, "v1")
	for served, written := range map[string]string{"/modules.git/": "", "/modules/": ".git"} {
		url := repo.Serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			if !strings.HasPrefix(request.URL.Path, served) {
				http.NotFound(w, request)
				return
			}
			repo.Handler().ServeHTTP(w, request)
		}))
		wantVersionAt(t, open(t, sdk.SourceConfig{URL: url + written}), "v1", "v1")
		wantFailure(t, open(t, sdk.SourceConfig{URL: url + "-none"}), "no such repository")
	}
}

func TestBasicAuth(t *testing.T) {
	url, cache := released(t, "v1").ServeBasicAuth("robot", "s3cret"), t.TempDir()
	wantVersionAt(t, open(t, sdk.SourceConfig{URL: url, Username: "robot", Password: "s3cret", CacheDir: cache}), "v1", "v1")
	wantVersionAt(t, open(t, sdk.SourceConfig{URL: strings.Replace(url, "//", "//robot:s3cret@", 1), CacheDir: cache}), "v1", "v1")
	for path, content := range snapshot(t, cache) {
		if strings.Contains(path+content, "s3cret") {
			t.Errorf("the password is in %s", path)
		}
	}
	// A warm cache must not stand in for credentials.
	missing := wantFailure(t, open(t, sdk.SourceConfig{URL: url, CacheDir: cache}), "asks for credentials")
	wrong := wantFailure(t, open(t, sdk.SourceConfig{URL: strings.Replace(url, "//", "//robot:"+wrongPassword+"@", 1), CacheDir: cache}), "refused access")
	if !missing || !wrong {
		t.Error("a refused login is not sdk.ErrDenied")
	}
}

func TestCredentialsDoNotFollowARedirectToAnotherServer(t *testing.T) {
	repo := released(t, "v1")
	elsewhere := repo.Serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "" {
			t.Errorf("%s %s carried the credentials", request.Method, request.URL)
		}
		repo.Handler().ServeHTTP(w, request)
	}))
	redirect := http.RedirectHandler(elsewhere+"/info/refs?service=git-upload-pack", http.StatusFound)
	url := repo.Serve(gittest.RequireBearerToken("t0ken", redirect))
	wantVersionAt(t, open(t, sdk.SourceConfig{URL: url, BearerToken: "t0ken"}), "v1", "v1")
	wantFailure(t, open(t, sdk.SourceConfig{URL: url, BearerToken: wrongPassword}), "check the bearer token")
	url = repo.Serve(gittest.RequireBasicAuth("robot", "s3cret", redirect))
	wantVersionAt(t, open(t, sdk.SourceConfig{URL: url, Username: "robot", Password: "s3cret"}), "v1", "v1")
}

func TestAnUnknownCertificateNeedsInsecure(t *testing.T) {
	url, _ := released(t, "v1").ServeTLS()
	wantVersionAt(t, open(t, sdk.SourceConfig{URL: url, Insecure: true}), "v1", "v1")
	wantFailure(t, open(t, sdk.SourceConfig{URL: url}), "ca-certificates/")
}

func TestAFailedFetchIsTriedAgain(t *testing.T) {
	repo := released(t, "v1")
	var posts atomic.Int32
	ctx, cancel := context.WithCancel(t.Context())
	repository := open(t, sdk.SourceConfig{URL: repo.Serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		whole := httptest.NewRecorder()
		repo.Handler().ServeHTTP(whole, request)
		body := whole.Body.Bytes()
		if request.Method == http.MethodPost {
			switch posts.Add(1) {
			case 1:
				w.Header().Set("Retry-After", "3600")
				w.WriteHeader(http.StatusTooManyRequests)
			case 3:
				w.WriteHeader(http.StatusServiceUnavailable)
			case 2:
				w.Header().Set("Content-Length", fmt.Sprint(len(body)))
				body = body[:len(body)/2]
			case 4:
				cancel()
				<-request.Context().Done()
			}
		}
		_, _ = w.Write(body)
	}))})
	_, err := repository.Versions(ctx)
	expect.Error(t, err, "429", "asks for a pause of 1h")
	expect.Equal(t, "the host is told not to repeat it", errors.Is(err, sdk.ErrTryAgain) && errors.Is(err, retry.ErrGaveUp), true)
	_, err = repository.Versions(ctx)
	expect.Equal(t, "one call outlasts a cut reply and a 503, until it is cancelled", errors.Is(err, context.Canceled), true)
	wantVersionAt(t, repository, "v1", "v1")
}

// hostAliases stands in for ~/.ssh/config, which go-git finds without HOME.
type hostAliases map[string]string

func (a hostAliases) Get(alias, key string) string { return a[alias+" "+key] }

func (a hostAliases) GetAll(alias, key string) []string { return strings.Fields(a.Get(alias, key)) }

func TestMain(m *testing.M) {
	gitssh.DefaultSSHConfig = hostAliases{}
	os.Exit(m.Run())
}

func TestSSH(t *testing.T) {
	repo := released(t, "v1")
	server, stranger := repo.ServeSSH(), repo.ServeSSH()
	useHome(t, server.Home)
	wantVersionAt(t, open(t, sdk.SourceConfig{URL: server.URL + ".git"}), "v1", "v1")
	wantFailure(t, open(t, sdk.SourceConfig{URL: stranger.URL}), "not in known_hosts")

	_, port, err := net.SplitHostPort(strings.TrimSuffix(strings.TrimPrefix(server.URL, "ssh://git@"), "/modules"))
	expect.OK(t, err)
	gitssh.DefaultSSHConfig = hostAliases{"localhost Hostname": "127.0.0.1", "localhost Port": port}
	t.Cleanup(func() { gitssh.DefaultSSHConfig = hostAliases{} })
	wantVersionAt(t, open(t, sdk.SourceConfig{URL: "git@localhost:modules"}), "v1", "v1")

	t.Setenv("HOME", stranger.Home)
	if !wantFailure(t, open(t, sdk.SourceConfig{URL: server.URL}), "accepted no key") {
		t.Error("a refused key is not sdk.ErrDenied")
	}
	t.Setenv("SSH_AUTH_SOCK", serveAgent(t, server))
	wantVersionAt(t, open(t, sdk.SourceConfig{URL: server.URL}), "v1", "v1")
}

func TestTheSSHConfigChoosesTheUserAndTheFirstKey(t *testing.T) {
	repo := released(t, "v1")
	server, stranger := repo.ServeStrictSSH("ann"), repo.ServeSSH()
	config := sdk.SourceConfig{URL: strings.Replace(server.URL, "git@", "", 1)}
	useHome(t, server.Home)
	t.Setenv("SSH_AUTH_SOCK", serveAgent(t, stranger))
	t.Cleanup(func() { gitssh.DefaultSSHConfig = hostAliases{} })
	for setting, value := range map[string]string{"IdentityFile": "~/.ssh/absent %d/.ssh/id_ed25519", "IdentitiesOnly": "yes"} {
		gitssh.DefaultSSHConfig = hostAliases{"127.0.0.1 User": "ann", "127.0.0.1 " + setting: value}
		wantVersionAt(t, open(t, config), "v1", "v1")
	}
	gitssh.DefaultSSHConfig = hostAliases{"127.0.0.1 User": "ann"}
	wantFailure(t, open(t, config), "ssh_key")

	// Only the agent has the private half.
	signer, err := ssh.NewSignerFromKey(server.Key)
	expect.OK(t, err)
	public := filepath.Join(t.TempDir(), "work.pub")
	expect.OK(t, os.WriteFile(public, ssh.MarshalAuthorizedKey(signer.PublicKey()), 0o600))
	t.Setenv("SSH_AUTH_SOCK", serveAgent(t, stranger, server))
	gitssh.DefaultSSHConfig = hostAliases{"127.0.0.1 User": "ann", "127.0.0.1 IdentityFile": public}
	wantVersionAt(t, open(t, config), "v1", "v1")
}

func TestAzureIsOfferedOnlyRSAKeys(t *testing.T) {
	home := gittest.New(t).ServeSSH().Home
	useHome(t, home)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	expect.OK(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	expect.OK(t, err)
	expect.OK(t, os.WriteFile(filepath.Join(home, ".ssh", "id_rsa"), pem.EncodeToMemory(block), 0o600))
	gitssh.DefaultSSHConfig = hostAliases{"work Hostname": "ssh.dev.azure.com"}
	t.Cleanup(func() { gitssh.DefaultSSHConfig = hostAliases{} })
	for host, want := range map[string]string{"ssh.dev.azure.com": "ssh-rsa", "work": "ssh-rsa", "other": "ssh-ed25519"} {
		expect.Equal(t, "the first key for "+host, sshAuth{where: address{host: host}}.keys()[0].PublicKey().Type(), want)
	}
}

func TestRenderedURLsGetTheSuffixOnlyIfTheServerHasIt(t *testing.T) {
	repo := released(t, "v1")
	bareOnly := repo.Serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.Contains(request.URL.Path, dotGit) {
			http.NotFound(w, request)
			return
		}
		repo.Handler().ServeHTTP(w, request)
	}))
	both := repo.ServeHTTP()
	for url, want := range map[string]string{bareOnly: bareOnly, both: both + dotGit} {
		repository := open(t, sdk.SourceConfig{URL: url})
		wantVersionAt(t, repository, "v1", "v1")
		location, err := repository.Locate(t.Context(), "v1", ".")
		expect.OK(t, err)
		expect.Equal(t, "the location", []string{location.RepoURL, location.ModuleSource}, []string{want, "git::" + want + "?ref=v1"})
	}
}

func TestCodeCommitIsFetchedWithMultiACK(t *testing.T) {
	repo := released(t, "v1")
	served := repo.Serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		if request.Method == http.MethodPost && !bytes.Contains(body, []byte("multi_ack")) {
			http.Error(w, "multi_ack is required", http.StatusBadRequest)
			return
		}
		request.URL.Path, request.Body = strings.TrimPrefix(request.URL.Path, "/v1/repos"), io.NopCloser(bytes.NewReader(body))
		repo.Handler().ServeHTTP(w, request)
	}))
	config := sdk.SourceConfig{URL: strings.Replace(served, "/modules", "/v1/repos/modules", 1), CacheDir: t.TempDir()}
	wantVersionAt(t, open(t, config), "v1", "v1")
	release(repo, "v2")
	wantVersionAt(t, open(t, config), "v2", "v2")
}

func TestAGivenSSHLoginReplacesTheUsers(t *testing.T) {
	repo := released(t, "v1")
	server, stranger := repo.ServeSSH(), repo.ServeSSH()
	with := func(login sdk.SSHLogin) sdk.Repository { return open(t, sdk.SourceConfig{URL: server.URL, SSH: login}) }
	useHome(t, t.TempDir())
	wantFailure(t, with(sdk.SSHLogin{Key: server.KeyFile}), "there is no known_hosts")
	wantVersionAt(t, with(sdk.SSHLogin{Key: server.KeyFile, IgnoreHostKey: true}), "v1", "v1")

	useHome(t, server.Home)
	host, _, _ := strings.Cut(server.KnownHosts, " ")
	_, otherKey, _ := strings.Cut(stranger.KnownHosts, " ")
	wantVersionAt(t, with(sdk.SSHLogin{KnownHosts: "\ufeff# ours\r\n" + strings.TrimSpace(server.KnownHosts) + "\r\n"}), "v1", "v1")
	wantFailure(t, with(sdk.SSHLogin{KnownHosts: stranger.KnownHosts}), "not in known_hosts")
	wantFailure(t, with(sdk.SSHLogin{KnownHosts: host + " " + otherKey}), "differs from the one on line 1")
	wantFailure(t, with(sdk.SSHLogin{Key: stranger.KeyFile}), "did not accept the key")
}

func TestWhatGitCannotHonourIsRefused(t *testing.T) {
	const https, ssh = "https://git.invalid/a", "git@git.invalid:a"
	for phrase, config := range map[string]sdk.SourceConfig{
		"verify_signature: is for an OCI": {URL: https, Signer: &sdk.Signer{}},
		"use_oci_digests: is for an OCI":  {URL: https, ByDigest: true},
		"docker_config: is for an OCI":    {URL: https, DockerConfig: []byte("{}")},
		"bearer_token: is for HTTPS":      {URL: ssh, BearerToken: "planted"},
		"ssh_key: is for SSH":             {URL: https, SSH: sdk.SSHLogin{Key: "planted"}},
		"ssh_key: is no private key":      {URL: ssh, SSH: sdk.SSHLogin{Key: "planted"}},
		"known_hosts: is malformed":       {URL: ssh, SSH: sdk.SSHLogin{KnownHosts: "\ngit.invalid"}},
		`ignore: "[a" is no pattern`:      {URL: https, Ignore: "[a"},
	} {
		_, err := Plugin.Source.Open(t.Context(), config)
		wantOutcome(t, err, phrase)
	}
}

func serveAgent(t *testing.T, servers ...gittest.SSH) (socket string) {
	keys := agent.NewKeyring()
	for _, server := range servers {
		expect.OK(t, keys.Add(agent.AddedKey{PrivateKey: server.Key}))
	}
	// The path of t.TempDir may be too long for a socket.
	dir, err := os.MkdirTemp("/tmp", "agent")
	expect.OK(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket = filepath.Join(dir, "socket")
	listener, err := net.Listen("unix", socket)
	expect.OK(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_ = agent.ServeAgent(keys, conn)
		}
	}()
	return socket
}
