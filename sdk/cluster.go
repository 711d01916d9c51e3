package sdk

import pb "github.com/terrace-iac/terrace/proto/terrace/v1"

// ClusterIdentity tells one Kubernetes cluster from another, whatever a
// kubeconfig or a cloud calls it. The zero value means no cluster.
type ClusterIdentity struct {
	// ID is the UID of the namespace kube-system. It is empty if the caller may not read that.
	ID string
	// Endpoint is a digest of the server's address and its certificate authority. It stands in for a missing ID.
	Endpoint string
	// Server is the address, for messages.
	Server string
}

// Same says whether both are known to be one cluster.
func (c ClusterIdentity) Same(other ClusterIdentity) bool {
	if c.ID != "" && other.ID != "" {
		return c.ID == other.ID
	}
	return c.Endpoint == other.Endpoint
}

func encodeCluster(cluster ClusterIdentity) *pb.ClusterIdentity {
	return &pb.ClusterIdentity{Id: cluster.ID, Endpoint: cluster.Endpoint, Server: wireText(cluster.Server)}
}
