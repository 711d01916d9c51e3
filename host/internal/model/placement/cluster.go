package placement

import (
	"cmp"

	"github.com/terrace-iac/terrace/sdk"
)

// ClusterIdentity is an sdk.ClusterIdentity as the records keep it.
type ClusterIdentity struct {
	ID       string `json:"id,omitempty"`
	Endpoint string `json:"endpoint,omitempty"`
	Server   string `json:"server,omitempty"`
}

// Name is what a digest binds, and what a person types to choose the cluster. It is empty for no cluster.
func (c ClusterIdentity) Name() string { return cmp.Or(c.ID, c.Endpoint) }

// Same says whether both are known to be one cluster.
func (c ClusterIdentity) Same(other ClusterIdentity) bool {
	return sdk.ClusterIdentity(c).Same(sdk.ClusterIdentity(other))
}

func (c ClusterIdentity) String() string { return c.Name() + " at " + c.Server }
