package worker

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/terrace-iac/terrace/internal/atomicfile"
	"github.com/terrace-iac/terrace/internal/clock"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	clusterDir     = tempDir + "/cluster"
	kubeconfigFile = clusterDir + "/kubeconfig"
	tokenFile      = clusterDir + "/token"

	// A token is renewed at a third of its life, since clients read the file only once a minute.
	renewalsPerToken = 3
	shortestRenewal  = time.Second
	longestRenewal   = 5 * time.Minute
)

const kubeconfigLayout = `apiVersion: v1
kind: Config
current-context: step
contexts: [{name: step, context: {cluster: step, user: step}}]
clusters: [{name: step, cluster: {server: %s, certificate-authority-data: %q}}]
users: [{name: step, user: {tokenFile: %s}}]
`

// reachCluster gives a step its kubeconfig, and keeps the token fresh until
// done is called: after an interrupt too, while the engine winds down.
func (e *engine) reachCluster(ctx context.Context, step *sdk.Step) (done func(), err error) {
	if e.job.Cluster == nil {
		return func() {}, nil
	}
	access, err := e.renewToken(ctx)
	if err != nil {
		return nil, err
	}
	step.Kubeconfig, step.Registries = e.folder.path(kubeconfigFile), access.Registries
	kubeconfig := fmt.Appendf(nil, kubeconfigLayout,
		strconv.Quote(access.Server), base64.StdEncoding.EncodeToString(access.CACertificates), strconv.Quote(e.folder.path(tokenFile)))
	if err := e.folder.write(kubeconfigFile, kubeconfig); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		e.keepRenewing(ctx, access.Expires)
	}()
	return func() { cancel(); <-stopped }, nil
}

func (e *engine) keepRenewing(ctx context.Context, expires time.Time) {
	for !expires.IsZero() {
		if clock.Pause(ctx, min(max(time.Until(expires)/renewalsPerToken, shortestRenewal), longestRenewal)) != nil {
			return
		}
		// A failure shows as the cluster's refusal, if it lasts until the token ends.
		if access, err := e.renewToken(ctx); err == nil {
			expires = access.Expires
		}
	}
}

func (e *engine) renewToken(ctx context.Context) (sdk.ClusterAccess, error) {
	access, err := e.job.Cluster(ctx)
	if err != nil {
		return access, err
	}
	e.job.Secrets.Add(access.Token)
	for _, registry := range access.Registries {
		e.job.Secrets.Add(registry.Password)
	}
	path := e.folder.path(tokenFile)
	return access, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), atomicfile.Write(path, []byte(access.Token), 0o600))
}
