package remote

import (
	"context"

	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
	"github.com/terrace-iac/terrace/sdk"
)

// Store returns the store that caller reaches.
func Store(caller Caller) sdk.Store { return store{caller} }

type store struct{ caller Caller }

func (s store) Open(ctx context.Context, config sdk.StoreConfig) (sdk.StoreReader, error) {
	opened, err := openHandle(ctx, s.caller, func(ctx context.Context, conn Conn) (uint64, error) {
		response, err := pb.NewStoreServiceClient(conn).OpenStore(ctx, &pb.OpenStoreRequest{
			Context: config.Context, Server: config.Access.Server, CaCertificates: config.Access.CACertificates, Token: config.Access.Token,
		})
		return response.GetHandle(), err
	})
	if err != nil {
		return nil, err
	}
	return storeReader{opened}, nil
}

type storeReader struct{ *handle }

func (r storeReader) Secret(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	return ask(ctx, r.handle, Call{Name: "Secret"}, func(ctx context.Context, conn Conn, id uint64) (map[string][]byte, error) {
		response, err := pb.NewStoreServiceClient(conn).ReadSecret(ctx, &pb.ReadSecretRequest{Handle: id, Namespace: namespace, Name: name})
		return response.GetData(), err
	})
}

func (r storeReader) ConfigMap(ctx context.Context, namespace, name string) (map[string][]byte, error) {
	return ask(ctx, r.handle, Call{Name: "ConfigMap"}, func(ctx context.Context, conn Conn, id uint64) (map[string][]byte, error) {
		response, err := pb.NewStoreServiceClient(conn).ReadConfigMap(ctx, &pb.ReadConfigMapRequest{Handle: id, Namespace: namespace, Name: name})
		return response.GetData(), err
	})
}

func (r storeReader) Secrets(ctx context.Context, namespace, label, value string) ([]sdk.StoredSecret, error) {
	return ask(ctx, r.handle, Call{Name: "Secrets"}, func(ctx context.Context, conn Conn, id uint64) (secrets []sdk.StoredSecret, err error) {
		response, err := pb.NewStoreServiceClient(conn).ReadLabelledSecrets(ctx,
			&pb.ReadLabelledSecretsRequest{Handle: id, Namespace: namespace, Label: label, Value: value})
		for _, secret := range response.GetSecrets() {
			secrets = append(secrets, sdk.StoredSecret{Name: secret.GetName(), Data: secret.GetData()})
		}
		return secrets, err
	})
}

func (r storeReader) IdentifyCluster(ctx context.Context) (sdk.ClusterIdentity, error) {
	return ask(ctx, r.handle, Call{Name: "IdentifyCluster"}, func(ctx context.Context, conn Conn, id uint64) (sdk.ClusterIdentity, error) {
		response, err := pb.NewStoreServiceClient(conn).IdentifyCluster(ctx, &pb.IdentifyClusterRequest{Handle: id})
		return decodeCluster(response.GetCluster()), err
	})
}

func decodeCluster(cluster *pb.ClusterIdentity) sdk.ClusterIdentity {
	return sdk.ClusterIdentity{ID: cluster.GetId(), Endpoint: cluster.GetEndpoint(), Server: cluster.GetServer()}
}
