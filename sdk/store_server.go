package sdk

import (
	"context"

	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
)

type storeServer struct {
	pb.UnimplementedStoreServiceServer
	store   Store
	readers handles[StoreReader]
}

func (s *storeServer) OpenStore(ctx context.Context, request *pb.OpenStoreRequest) (*pb.OpenStoreResponse, error) {
	reader, err := s.store.Open(ctx, StoreConfig{
		Context: request.GetContext(),
		Access:  ClusterAccess{Server: request.GetServer(), CACertificates: request.GetCaCertificates(), Token: request.GetToken()},
	})
	if err != nil {
		return nil, err
	}
	return &pb.OpenStoreResponse{Handle: s.readers.add(reader)}, nil
}

func (s *storeServer) ReadSecret(ctx context.Context, request *pb.ReadSecretRequest) (*pb.ReadSecretResponse, error) {
	reader, err := s.readers.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	data, err := reader.Secret(ctx, request.GetNamespace(), request.GetName())
	return &pb.ReadSecretResponse{Data: data}, err
}

func (s *storeServer) ReadConfigMap(ctx context.Context, request *pb.ReadConfigMapRequest) (*pb.ReadConfigMapResponse, error) {
	reader, err := s.readers.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	data, err := reader.ConfigMap(ctx, request.GetNamespace(), request.GetName())
	return &pb.ReadConfigMapResponse{Data: data}, err
}

func (s *storeServer) ReadLabelledSecrets(ctx context.Context, request *pb.ReadLabelledSecretsRequest) (*pb.ReadLabelledSecretsResponse, error) {
	reader, err := s.readers.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	secrets, err := reader.Secrets(ctx, request.GetNamespace(), request.GetLabel(), request.GetValue())
	response := &pb.ReadLabelledSecretsResponse{}
	for _, secret := range secrets {
		response.Secrets = append(response.Secrets, &pb.ReadLabelledSecretsResponse_Secret{Name: secret.Name, Data: secret.Data})
	}
	return response, err
}

func (s *storeServer) IdentifyCluster(ctx context.Context, request *pb.IdentifyClusterRequest) (*pb.IdentifyClusterResponse, error) {
	reader, err := s.readers.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	identifier, able := reader.(ClusterIdentifier)
	if !able {
		return nil, ErrUnsupported
	}
	cluster, err := identifier.IdentifyCluster(ctx)
	return &pb.IdentifyClusterResponse{Cluster: encodeCluster(cluster)}, err
}
