package kube

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/plugins/internal/kubeconfig"
)

const requestLimit = time.Minute

// Access says which cluster to reach, and how.
type Access struct {
	// Kubeconfig is a file, or empty for the user's own.
	Kubeconfig string
	// Context is empty for the current one.
	Context string
	// ReadOnly makes the client unable to store anything.
	ReadOnly bool
	// Lost is told when a cluster that has answered stops doing so.
	Lost func(error)
}

// Connect reaches a cluster and learns which kinds it has.
func Connect(ctx context.Context, access Access) (*Client, error) {
	config, err := kubeconfig.Load(access.Kubeconfig, access.Context, "set the step's kubernetes_cluster_name to")
	if err != nil {
		return nil, err
	}
	config.UserAgent, config.QPS, config.Timeout, config.WarningHandler = "terrace", -1, requestLimit, rest.NoWarnings{}
	guard := transport{readOnly: access.ReadOnly, tokenFile: config.BearerTokenFile, lost: access.Lost, answers: &atomic.Bool{}}
	if guard.tokenFile != "" {
		config.BearerToken, config.BearerTokenFile = "", ""
	}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		wrapped := guard
		wrapped.next = next
		return wrapped
	})
	client := &Client{Server: config.Host}
	if client.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	if client.discovery, err = discovery.NewDiscoveryClientForConfig(config); err != nil {
		return nil, fmt.Errorf("use the kubeconfig: %w", err)
	}
	if err := awaitNetwork(ctx, client.Discover); err != nil {
		return nil, fmt.Errorf("reach the cluster at %s: %w; check that this machine has a route to it, and that the cluster admits this identity", config.Host, err)
	}
	return client, nil
}

// awaitNetwork waits three times as long as usual, because the first
// connection of a new job through a VPC can take more than a minute.
func awaitNetwork(ctx context.Context, discover func(context.Context) error) error {
	return retry.For(ctx, 3*retry.Limit(), func() error {
		err := discover(ctx)
		if retry.Broken(err) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH) {
			return retry.Later(err, 0)
		}
		return err
	})
}

var errReadOnly = errors.New("a plan may store nothing")

type transport struct {
	next     http.RoundTripper
	readOnly bool
	lost     func(error)
	answers  *atomic.Bool
	// tokenFile is read for every request. client-go would keep a token for a
	// minute, and some last only a few.
	tokenFile string
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.readOnly && request.Method != http.MethodGet && request.URL.Query().Get("dryRun") != "All" {
		return nil, errReadOnly
	}
	if t.tokenFile != "" {
		token, err := os.ReadFile(t.tokenFile)
		if err != nil {
			return nil, err
		}
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+string(bytes.TrimSpace(token)))
	}
	response, err := t.next.RoundTrip(request)
	if request.Context().Err() == nil && t.answers.Swap(err == nil) && err != nil {
		t.lost(err)
	}
	return response, err
}
