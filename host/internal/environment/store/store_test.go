package store

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/plugin"
	"github.com/terrace-iac/terrace/internal/protocol"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/kubetest/apiserver"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/sdk"
)

type values = map[string]string

// open returns the local backend, and a host that also finds the named plugins.
func open(t *testing.T, names ...string) (sdk.Environment, *plugin.Host) {
	options := plugin.Options{Home: t.TempDir()}
	for _, name := range append(names, "local") {
		options.Dirs = append(options.Dirs, filepath.Dir(testkit.Build(t, "./plugins/"+name+"/cmd/terrace-plugin-"+name)))
	}
	plugins, err := plugin.NewHost(options)
	expect.OK(t, err)
	t.Cleanup(plugins.Close)
	backend, err := plugins.Backend(t.Context(), "local")
	expect.OK(t, err)
	environment, err := backend.Open(t.Context(), sdk.BackendConfig{Home: options.Home})
	expect.OK(t, err)
	return environment, plugins
}

func wantValues(t *testing.T, s *Store, ref Ref, want values) {
	t.Helper()
	got, err := s.Read(t.Context(), ref)
	if err != nil || !maps.Equal(protocol.Recode[string](got), want) {
		t.Errorf("%s = %q, %v; want %q", ref, got, err, want)
	}
	for _, value := range want {
		if s.secrets.Contains(value) == ref.ConfigMap {
			t.Errorf("%s: whether %q is masked is wrong", ref, value)
		}
	}
}

func wantRefusal(t *testing.T, s *Store, ref Ref, missing bool, message string) {
	t.Helper()
	_, err := s.Read(t.Context(), ref)
	if err == nil || errors.Is(err, sdk.ErrNotFound) != missing || !strings.Contains(err.Error(), message) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%s: got the error %v, want %q (missing: %t)", ref, err, message, missing)
	}
}

func TestBackend(t *testing.T) {
	backend, plugins := open(t)
	set := func(name, value string) { expect.OK(t, backend.SetParameter(t.Context(), name, value)) }
	set("team-a_git", `{"password": "of team a"}`)
	set("git", `{"password": "of everyone"}`)
	set("sizes", `{"size": "large"}`)
	s := New(Config{}, backend, plugins, mask.New())
	wantValues(t, s, Ref{Namespace: "team-a", Name: "git"}, values{"password": "of team a"})
	wantValues(t, s, Ref{Namespace: "team-b", Name: "git"}, values{"password": "of everyone"})
	wantValues(t, s, Ref{ConfigMap: true, Name: "sizes"}, values{"size": "large"})
	set("team-a_git", `{"password": "changed"}`)
	wantValues(t, s, Ref{Namespace: "team-a", Name: "git"}, values{"password": "of team a"})

	wantRefusal(t, s, Ref{Namespace: "team-a", Name: "absent"}, true, "terrace add-custom --key team-a_absent")
	for _, bad := range []string{"hunter2", `"hunter2"`, "null", `{"a": 1}`, `{"a": null}`, `{"a": "hunter2"} x`} {
		set("bad", bad)
		wantRefusal(t, s, Ref{Name: "bad"}, false, "no JSON object of strings")
	}
	if _, err := s.ArgoCDLogin(t.Context(), "https://git.example/a"); err == nil || !strings.Contains(err.Error(), "needs a cluster") {
		t.Errorf("ArgoCDLogin gave %v", err)
	}
	wantRefusal(t, New(Config{Kubernetes: true}, backend, plugins, nil), Ref{Name: "git"}, false, "kubernetes")
}

// cloud has the cluster "main", and gives tokens that are due for renewal at once.
type cloud struct {
	sdk.Environment
	cluster *apiserver.Cluster
	token   string
}

func (c *cloud) Cluster(_ context.Context, name string) (sdk.ClusterAccess, error) {
	if name != "main" {
		return sdk.ClusterAccess{}, sdk.ErrNotFound
	}
	c.cluster.Revoke(c.token)
	c.token += "x"
	c.cluster.Accept(c.token)
	return sdk.ClusterAccess{Server: c.cluster.Server, CACertificates: c.cluster.CA, Token: c.token, Expires: time.Now()}, nil
}

func TestCluster(t *testing.T) {
	cluster := apiserver.Start(t)
	t.Cleanup(cluster.Stop)
	cluster.Accept("admin")
	t.Setenv("KUBECONFIG", cluster.Kubeconfig(t, "admin"))
	backend, plugins := open(t, "kubernetes")
	with := func(config Config, backend sdk.Environment) *Store {
		config.Kubernetes = true
		return New(config, backend, plugins, mask.New())
	}
	cluster.Create(t, "/api/v1/namespaces", "metadata: {name: argocd}")
	cluster.Create(t, "/api/v1/namespaces/argocd/secrets", "{metadata: {name: db}, stringData: {password: hunter2}}")
	cluster.Create(t, "/api/v1/namespaces/argocd/configmaps", "{metadata: {name: "+knownHostsMap+"}, data: {ssh_known_hosts: hosts}}")
	db, hosts := Ref{Namespace: "argocd", Name: "db"}, Ref{ConfigMap: true, Namespace: "argocd", Name: knownHostsMap}

	t.Run("kubeconfig", func(t *testing.T) {
		s := with(Config{}, backend)
		var readers sync.WaitGroup
		for range 4 {
			readers.Go(func() { wantValues(t, s, db, values{"password": "hunter2"}) })
			readers.Go(func() { wantValues(t, s, hosts, values{"ssh_known_hosts": "hosts"}) })
		}
		readers.Wait()
		wantRefusal(t, s, Ref{Name: "db"}, true, "kubectl create secret generic db --namespace default")
		wantRefusal(t, with(Config{Context: "prod"}, backend), db, false, `no context "prod"`)
	})
	t.Run("a cluster of the backend", func(t *testing.T) {
		able := &cloud{Environment: backend, cluster: cluster, token: "cloud"}
		s := with(Config{Cluster: "main"}, able)
		wantValues(t, s, db, values{"password": "hunter2"})
		wantValues(t, s, hosts, values{"ssh_known_hosts": "hosts"})
		if able.token != "cloudxx" || !s.secrets.Contains(able.token) {
			t.Errorf("the last token is %s, want a second one, and masked", able.token)
		}
		wantRefusal(t, with(Config{Cluster: "absent"}, able), db, false, "reach cluster absent")
		wantRefusal(t, with(Config{Cluster: "main"}, backend), db, false, "reaches no clusters")
	})

	for i, secret := range [][2]string{
		{"repo-creds", "url: 'https://git.example', password: of-host"},
		{"repo-creds", "url: 'https://git.example/org/', username: robot, password: of-org"},
		{"repo-creds", "url: 'https://git.example/org/infra', password: of-prefix"},
		{"repository", "url: 'https://git.example/org/infra', password: of-project, project: p"},
		{"repository", "url: 'https://GIT.example/org/infra.git', bearerToken: exact"},
		{"repository", "url: 'https://git.example/org/bare', insecure: 'true'"},
		{"repository", "url: 'https://git.example/org/app', githubAppPrivateKey: k"},
		{"repo-creds", "url: 'git@git.example:org', sshPrivateKey: ssh-key"},
		{"repository", "url: 'ssh://git@git.example/org/lax', sshPrivateKey: lax-key, insecure: 'true'"},
		{"repo-creds", "password: of-no-url"},
		{"cluster", "url: 'https://other.example/a', password: of-cluster"},
	} {
		cluster.Create(t, "/api/v1/namespaces/argocd/secrets", fmt.Sprintf("{metadata: {name: s%d, labels: {%s: %s}}, stringData: {%s}}", i, typeLabel, secret[0], secret[1]))
	}
	t.Run("Argo CD's credentials", func(t *testing.T) {
		s := with(Config{}, backend)
		for url, want := range map[string]values{
			"https://git.example/org/infra":             {"bearerToken": "exact"},
			"HTTPS://me@git.example:443/org/infra.git/": {"bearerToken": "exact"},
			"https://git.example/org/infra/sub":         {"password": "of-prefix"},
			"https://git.example/org/infra-2":           {"username": "robot", "password": "of-org"},
			"https://git.example/org/bare":              {"username": "robot", "password": "of-org", "insecure": "true"},
			"https://git.example/organic/a":             {"password": "of-host"},
			"https://git.example/org/../a":              {"password": "of-host"},
			"ssh://git@git.example/org/infra.git":       {"identity": "ssh-key", "known_hosts": "hosts"},
			"git@git.example:org/lax.git":               {"identity": "lax-key", "insecureIgnoreHostKey": "true"},
			"https://git.example.org/org/infra":         nil,
			"https://git.example:8443/org/infra":        nil,
			"http://git.example/org/infra":              nil,
			"https://other.example/a":                   nil,
			"file:///org/infra":                         nil,
		} {
			got, err := s.ArgoCDLogin(t.Context(), url)
			if err != nil || !maps.Equal(protocol.Recode[string](got), want) || (got == nil) != (want == nil) {
				t.Errorf("%s: got %q, %v; want %q", url, got, err, want)
			}
		}
		if got := s.secrets.String("exact ssh-key of-org true git.example"); got != strings.Repeat(mask.Placeholder+" ", 3)+"true git.example" {
			t.Errorf("masked as %q", got)
		}
		if _, err := s.ArgoCDLogin(t.Context(), "https://git.example/org/app"); err == nil || !strings.Contains(err.Error(), "githubAppPrivateKey") {
			t.Errorf("a GitHub App gave %v", err)
		}
		if got, err := with(Config{ArgoCDNamespace: "gitops"}, backend).ArgoCDLogin(t.Context(), "https://git.example/org/infra"); got != nil || err != nil {
			t.Errorf("another namespace gave %q, %v", got, err)
		}
	})
}
