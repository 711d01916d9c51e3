// Package kubetest runs a real Kubernetes API server on loopback, and a
// stand-in for Argo CD's controller, or a real one if $REAL_ARGOCD names it. No pod ever runs.
package kubetest

import (
	"fmt"
	"sync"
	"testing"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"

	"github.com/terrace-iac/terrace/internal/testing/kubetest/apiserver"
)

// Cluster is an API server, and a client for objects of any kind.
type Cluster struct {
	*apiserver.Cluster

	dynamic   *dynamic.DynamicClient
	discovery *discovery.DiscoveryClient
	mapper    *restmapper.DeferredDiscoveryRESTMapper
}

// Start returns a new, empty cluster that lasts as long as the test.
func Start(t testing.TB) *Cluster {
	t.Helper()
	c := start(t)
	t.Cleanup(c.Stop)
	return c
}

var shared struct {
	sync.Mutex
	cluster *Cluster
	users   int
}

// Shared returns a cluster that lasts as long as any test uses it. Call it
// before t.Parallel, so that all parallel tests get the same one.
func Shared(t testing.TB) *Cluster {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	if shared.users == 0 {
		shared.cluster = start(t)
	}
	shared.users++
	t.Cleanup(func() {
		shared.Lock()
		defer shared.Unlock()
		shared.users--
		if shared.users == 0 {
			shared.cluster.Stop()
		}
	})
	return shared.cluster
}

func start(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{Cluster: apiserver.Start(t)}
	if IsRealArgoCD() {
		// Argo CD deletes in the foreground, which never ends without it.
		check(t, c.RunController("garbage-collector-controller"))
	}
	config := &rest.Config{Host: c.Server, BearerToken: apiserver.OwnToken, TLSClientConfig: rest.TLSClientConfig{CAData: c.CA}, QPS: -1, WarningHandler: rest.NoWarnings{}}
	c.dynamic, c.discovery = dynamic.NewForConfigOrDie(config), discovery.NewDiscoveryClientForConfigOrDie(config)
	c.mapper = restmapper.NewDeferredDiscoveryRESTMapper(memory.NewMemCacheClient(c.discovery))
	return c
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(fmt.Errorf("kubetest: %w", err))
	}
}
