// Package kubernetes is the store that reads a cluster's Secrets and ConfigMaps.
package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/terrace-iac/terrace/plugins/internal/kubeconfig"
	"github.com/terrace-iac/terrace/plugins/internal/stamp"
	"github.com/terrace-iac/terrace/sdk"
)

// Plugin is what the binary serves.
var Plugin = sdk.Plugin{
	Name: "kubernetes", Version: stamp.Version(), Store: store{accountDir: "/var/run/secrets/kubernetes.io/serviceaccount"},
	// All but the first two are for the programs that a kubeconfig runs to log in.
	Env: []string{"KUBECONFIG", "KUBERNETES_SERVICE_*", "KUBECACHEDIR", "XDG_*", "AWS_*", "CLOUDSDK_*", "GOOGLE_*", "OCI_*", "AZURE_*", "AAD_*"},
}

const requestLimit = time.Minute

type store struct {
	// accountDir is where a pod finds its service account.
	accountDir string
}

func (s store) Open(_ context.Context, config sdk.StoreConfig) (sdk.StoreReader, error) {
	way, err := s.wayIn(config)
	if err != nil {
		return nil, err
	}
	way.UserAgent, way.QPS, way.Timeout, way.WarningHandler = "terrace", -1, requestLimit, rest.NoWarnings{}
	client, err := dynamic.NewForConfig(way)
	if err != nil {
		return nil, fmt.Errorf("use the credentials for the cluster at %s: %w", way.Host, err)
	}
	return reader{client: client, way: way, server: way.Host}, nil
}

func (s store) wayIn(config sdk.StoreConfig) (*rest.Config, error) {
	if access := config.Access; access.Server != "" {
		return &rest.Config{Host: access.Server, BearerToken: access.Token, TLSClientConfig: rest.TLSClientConfig{CAData: access.CACertificates}}, nil
	}
	way, err := kubeconfig.Load("", config.Context, "name")
	if own := s.ownCluster(); errors.Is(err, kubeconfig.ErrNoCluster) && own != nil && config.Context == "" {
		return own, nil
	}
	return way, err
}

// ownCluster is nil outside a pod. rest.InClusterConfig would go on without the cluster's CA.
func (s store) ownCluster() *rest.Config {
	host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return nil
	}
	return &rest.Config{
		Host: "https://" + net.JoinHostPort(host, port), BearerTokenFile: filepath.Join(s.accountDir, "token"),
		TLSClientConfig: rest.TLSClientConfig{CAFile: filepath.Join(s.accountDir, "ca.crt")},
	}
}
