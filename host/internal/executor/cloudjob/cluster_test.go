package cloudjob

import (
	"context"
	"io"
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/executor"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/placement"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

// rebuiltCluster is the store that jobs reach.
type rebuiltCluster struct{ sdk.StoreReader }

func (c rebuiltCluster) Open(context.Context, sdk.StoreConfig) (sdk.StoreReader, error) {
	return c, nil
}

func (rebuiltCluster) IdentifyCluster(context.Context) (sdk.ClusterIdentity, error) {
	return sdk.ClusterIdentity{ID: "rebuilt"}, nil
}

func TestAJobRunsNoCommandWithAnotherClustersSecrets(t *testing.T) {
	c := newCloud(t)
	packed, err := bundle.Write(filepath.Join(t.TempDir(), "bundle"), bundle.Spec{
		Prefix: "dev", Step: "net", Type: config.TypeUnit, Modules: []bundle.Module{{Name: "tree", Dir: "."}},
		Settings: []byte(`{"store": {"kubernetes": true}}`),
	})
	expect.OK(t, err)
	work := executor.Work{Watcher: silent(""), Step: "net", Bundle: packed, BoundCluster: placement.ClusterIdentity{ID: "first"}}
	session, err := c.newRunner().Open(t.Context(), work)
	expect.OK(t, err)
	_, err = session.Exec(t.Context(), []string{"version"}, nil, io.Discard, io.Discard)
	expect.Error(t, err, "applied with the cluster first", "from the cluster rebuilt")
}
