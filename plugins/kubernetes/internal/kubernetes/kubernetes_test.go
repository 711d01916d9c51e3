package kubernetes

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/kubetest/apiserver"
	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

func TestStore(t *testing.T) {
	cluster := apiserver.Start(t)
	t.Cleanup(cluster.Stop)
	cluster.Accept("admin")
	cluster.AcceptAs("guest", "guests")
	as := func(token string) sdk.StoreConfig {
		return sdk.StoreConfig{Access: sdk.ClusterAccess{Server: cluster.Server, CACertificates: cluster.CA, Token: token}}
	}
	namespaces := map[string]bool{}
	plugintest.Store(t, Plugin, as("admin"), func(object plugintest.StoreObject) {
		if !namespaces[object.Namespace] {
			namespaces[object.Namespace] = true
			cluster.Create(t, "/api/v1/namespaces", "metadata: {name: "+object.Namespace+"}")
		}
		resource, field := "/secrets", "data"
		if object.ConfigMap {
			resource, field = "/configmaps", "binaryData"
		}
		encoded, err := json.Marshal(map[string]any{"metadata": map[string]any{"name": object.Name, "labels": object.Labels}, field: object.Data})
		expect.OK(t, err)
		cluster.Create(t, "/api/v1/namespaces/"+object.Namespace+resource, string(encoded))
	})

	t.Run("its identity, with and without the right to read it", func(t *testing.T) {
		identify := func(token string) sdk.ClusterIdentity {
			opened, err := plugintest.Connect(t, Plugin).Store.Open(t.Context(), as(token))
			expect.OK(t, err)
			identity, err := opened.(sdk.ClusterIdentifier).IdentifyCluster(t.Context())
			expect.OK(t, err)
			return identity
		}
		if admins, guests := identify("admin"), identify("guest"); admins.ID == "" || guests.ID != "" || guests.Endpoint == "" || !admins.Same(guests) {
			t.Errorf("got %+v and %+v", admins, guests)
		}
	})

	account, kubeconfig := t.TempDir(), cluster.Kubeconfig(t, "admin")
	expect.OK(t, os.WriteFile(filepath.Join(account, "token"), []byte("admin"), 0o600))
	expect.OK(t, os.WriteFile(filepath.Join(account, "ca.crt"), cluster.CA, 0o600))
	address, err := url.Parse(cluster.Server)
	expect.OK(t, err)
	stranger := httptest.NewServer(http.NotFoundHandler())
	defer stranger.Close()
	for name, c := range map[string]struct {
		config                      sdk.StoreConfig
		kubeconfig, object, refusal string
		pod, denied                 bool
	}{
		"current context":        {kubeconfig: kubeconfig},
		"named context":          {kubeconfig: kubeconfig, config: sdk.StoreConfig{Context: apiserver.ContextName}},
		"in a pod":               {pod: true},
		"a context in a pod":     {pod: true, config: sdk.StoreConfig{Context: "prod"}, refusal: "no cluster is configured"},
		"a kubeconfig in a pod":  {pod: true, kubeconfig: cluster.Kubeconfig(t, "guest"), refusal: "guest", denied: true},
		"unknown context":        {kubeconfig: kubeconfig, config: sdk.StoreConfig{Context: "prod"}, refusal: `no context "prod"; name one of: kubetest`},
		"no cluster":             {refusal: "set KUBECONFIG"},
		"wrong token":            {kubeconfig: kubeconfig, config: as("wrong"), refusal: "does not accept the credentials", denied: true},
		"no rights":              {config: as("guest"), refusal: "may get secrets in plugintest", denied: true},
		"a path for a name":      {config: as("admin"), object: "../configmaps/same", refusal: "cannot name an object"},
		"a server of other kind": {config: sdk.StoreConfig{Access: sdk.ClusterAccess{Server: stranger.URL}}, refusal: "check that this is its address"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("KUBECONFIG", cmp.Or(c.kubeconfig, filepath.Join(account, "absent")))
			t.Setenv("KUBERNETES_SERVICE_HOST", map[bool]string{true: address.Hostname()}[c.pod])
			t.Setenv("KUBERNETES_SERVICE_PORT", address.Port())
			var data map[string][]byte
			opened, err := store{accountDir: account}.Open(t.Context(), c.config)
			if err == nil {
				data, err = opened.Secret(t.Context(), "plugintest", cmp.Or(c.object, "same"))
			}
			if c.refusal == "" {
				if err != nil || string(data["key"]) != "secret" {
					t.Errorf("got %q, %v", data, err)
				}
			} else if err == nil || !strings.Contains(err.Error(), c.refusal) || errors.Is(err, sdk.ErrDenied) != c.denied || errors.Is(err, sdk.ErrNotFound) {
				t.Errorf("got the error %v, want %q", err, c.refusal)
			}
		})
	}
	if stored, _ := cluster.Writes(t, "admin"); len(stored) > 0 {
		t.Errorf("the store wrote: %q", stored)
	}
}
