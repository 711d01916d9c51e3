package remote

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/terrace-iac/terrace/internal/protocol"
	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
	"github.com/terrace-iac/terrace/sdk"
)

func (e environment) SetServiceAccount(ctx context.Context, spec sdk.ServiceAccountSpec, setup sdk.Setup) (sdk.Credentials, error) {
	last, err := setUp(ctx, e, Call{Name: "SetServiceAccount", Repeat: Never}, setup,
		func(ctx context.Context, client backendClient, id uint64) (pb.BackendService_SetServiceAccountClient, error) {
			return client.SetServiceAccount(ctx, &pb.SetServiceAccountRequest{
				Handle: id, DryRun: setup.DryRun, Trust: spec.Trust, Rotate: spec.Rotate, RemoveUser: spec.RemoveUser,
			})
		})
	return decodeCredentials(last.GetCredentials()), err
}

func (b backend) AssumeRole(ctx context.Context, request sdk.RoleRequest) (sdk.Credentials, error) {
	var response *pb.AssumeRoleResponse
	err := b.caller.Call(ctx, Call{Name: "AssumeRole"}, func(ctx context.Context, conn Conn) (err error) {
		response, err = pb.NewBackendServiceClient(conn).AssumeRole(ctx, &pb.AssumeRoleRequest{
			Role: request.Role, Token: request.Token, Session: request.Session, Region: request.Region, Duration: durationpb.New(request.Duration),
			Dir: []byte(request.Dir),
		})
		return err
	})
	return decodeCredentials(response.GetCredentials()), err
}

func (e environment) Cluster(ctx context.Context, name string) (sdk.ClusterAccess, error) {
	response, err := askBackend(ctx, e, Call{Name: "Cluster"}, func(ctx context.Context, client backendClient, id uint64) (*pb.GetClusterResponse, error) {
		return client.GetCluster(ctx, &pb.GetClusterRequest{Handle: id, Name: name})
	})
	access := sdk.ClusterAccess{
		Server:         response.GetServer(),
		CACertificates: response.GetCaCertificates(),
		Token:          response.GetToken(),
		Expires:        decodeExpiry(response.GetExpires()),
		Registries:     decodeLogins(response.GetRegistries()),
	}
	return access, err
}

func decodeCredentials(credentials *pb.Credentials) sdk.Credentials {
	return sdk.Credentials{
		Env:       protocol.Recode[string](credentials.GetEnv()),
		SecretEnv: protocol.Recode[string](credentials.GetSecretEnv()),
		FileEnv:   protocol.Recode[string](credentials.GetFileEnv()),
		Expires:   decodeExpiry(credentials.GetExpires()),
	}
}

func decodeExpiry(expires *timestamppb.Timestamp) time.Time {
	if expires == nil {
		return time.Time{}
	}
	return expires.AsTime()
}
