package sdk

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/terrace-iac/terrace/internal/protocol"
	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
)

func (s *backendServer) SetServiceAccount(request *pb.SetServiceAccountRequest, stream grpc.ServerStreamingServer[pb.SetServiceAccountResponse]) error {
	accounts, err := environmentAs[ServiceAccounts](s, request.GetHandle(), CanMakeServiceAccount)
	if err != nil {
		return err
	}
	spec := ServiceAccountSpec{Trust: request.GetTrust(), Rotate: request.GetRotate(), RemoveUser: request.GetRemoveUser()}
	setup := streamingSetup(request.GetDryRun(), stream, func(done *pb.Operation) *pb.SetServiceAccountResponse {
		return &pb.SetServiceAccountResponse{Operation: done}
	})
	credentials, err := accounts.SetServiceAccount(stream.Context(), spec, setup)
	// A key that was made before a failure exists nowhere else.
	return cmp.Or(err, stream.Send(&pb.SetServiceAccountResponse{Credentials: encodeCredentials(credentials)}))
}

func (s *backendServer) AssumeRole(ctx context.Context, request *pb.AssumeRoleRequest) (*pb.AssumeRoleResponse, error) {
	roles, err := offering[Roles](s.backend, CanAssumeRoles)
	if err != nil {
		return nil, err
	}
	credentials, err := roles.AssumeRole(ctx, RoleRequest{
		Role:     request.GetRole(),
		Token:    request.GetToken(),
		Session:  request.GetSession(),
		Region:   request.GetRegion(),
		Duration: request.GetDuration().AsDuration(),
		Dir:      string(request.GetDir()),
	})
	return &pb.AssumeRoleResponse{Credentials: encodeCredentials(credentials)}, err
}

func (s *backendServer) GetCluster(ctx context.Context, request *pb.GetClusterRequest) (*pb.GetClusterResponse, error) {
	clusters, err := environmentAs[Clusters](s, request.GetHandle(), CanReachClusters)
	if err != nil {
		return nil, err
	}
	access, err := clusters.Cluster(ctx, request.GetName())
	response := &pb.GetClusterResponse{
		Server:         access.Server,
		CaCertificates: access.CACertificates,
		Token:          access.Token,
		Expires:        encodeExpiry(access.Expires),
		Registries:     encodeLogins(access.Registries),
	}
	return response, err
}

func encodeCredentials(credentials Credentials) *pb.Credentials {
	return &pb.Credentials{
		Env:       protocol.Recode[[]byte](credentials.Env),
		SecretEnv: protocol.Recode[[]byte](credentials.SecretEnv),
		FileEnv:   protocol.Recode[[]byte](credentials.FileEnv),
		Expires:   encodeExpiry(credentials.Expires),
	}
}

func encodeExpiry(expires time.Time) *timestamppb.Timestamp {
	if expires.IsZero() {
		return nil
	}
	return timestamppb.New(expires)
}
