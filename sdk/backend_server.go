package sdk

import (
	"context"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/terrace-iac/terrace/internal/protocol"
	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
)

type backendServer struct {
	pb.UnimplementedBackendServiceServer
	backend      Backend
	environments handles[Environment]
}

func (s *backendServer) Describe(ctx context.Context, _ *pb.DescribeRequest) (*pb.DescribeResponse, error) {
	description, err := s.backend.Describe(ctx)
	response := &pb.DescribeResponse{
		StateBackend:     description.StateBackend,
		ModuleSuffix:     description.ModuleSuffix,
		StepDefaults:     description.StepDefaults,
		JobPlatform:      description.JobPlatform,
		EncryptionModule: description.EncryptionModule,
		FailureHints:     description.FailureHints,
		RegistryProxy:    &pb.RegistryProxy{Module: description.RegistryProxy.Module, Outputs: description.RegistryProxy.Outputs},
		SignIn: &pb.SignIn{
			RoleSetting:         description.SignIn.RoleSetting,
			RegionSetting:       description.SignIn.RegionSetting,
			AccountVariable:     description.SignIn.AccountVariable,
			RegionVariables:     description.SignIn.RegionVariables,
			CredentialVariables: description.SignIn.CredentialVariables,
			SecretVariables:     description.SignIn.SecretVariables,
		},
	}
	for _, capability := range description.Capabilities {
		response.Capabilities = append(response.Capabilities, string(capability))
	}
	for _, flag := range description.Flags {
		response.Flags = append(response.Flags, &pb.Flag{Name: flag.Name, Usage: flag.Usage, Secret: flag.Secret})
	}
	return response, err
}

func (s *backendServer) OpenEnvironment(ctx context.Context, request *pb.OpenEnvironmentRequest) (*pb.OpenEnvironmentResponse, error) {
	environment, err := s.backend.Open(ctx, BackendConfig{Prefix: request.GetPrefix(), Settings: request.GetSettings(), Home: string(request.GetHome())})
	if err != nil {
		return nil, err
	}
	return &pb.OpenEnvironmentResponse{Handle: s.environments.add(environment)}, nil
}

func (s *backendServer) GetIdentity(ctx context.Context, request *pb.GetIdentityRequest) (*pb.GetIdentityResponse, error) {
	environment, err := s.environments.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	identity, err := environment.Identity(ctx)
	return &pb.GetIdentityResponse{
		Account:       identity.Account,
		Region:        identity.Region,
		Principal:     identity.Principal,
		Bucket:        identity.Bucket,
		Facts:         identity.Facts,
		Withheld:      identity.Withheld,
		BucketMissing: identity.BucketMissing,
	}, err
}

func (s *backendServer) GetStateAccess(ctx context.Context, request *pb.GetStateAccessRequest) (*pb.GetStateAccessResponse, error) {
	environment, err := s.environments.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	access, err := environment.State(ctx, request.GetStep())
	return &pb.GetStateAccessResponse{
		Config:    access.Config,
		Env:       protocol.Recode[[]byte](access.Env),
		SecretEnv: protocol.Recode[[]byte](access.SecretEnv),
		Inherit:   access.Inherit,
		Key:       access.Key,
	}, err
}

func (s *backendServer) GetObject(request *pb.GetObjectRequest, stream grpc.ServerStreamingServer[pb.GetObjectResponse]) error {
	environment, err := s.environments.get(request.GetHandle())
	if err != nil {
		return err
	}
	content, object, err := environment.Get(stream.Context(), request.GetKey())
	if err != nil {
		return err
	}
	defer content.Close()
	if err := stream.Send(&pb.GetObjectResponse{Object: encodeObject(object)}); err != nil {
		return err
	}
	_, err = io.Copy(protocol.ChunkWriter(func(chunk []byte) error {
		return stream.Send(&pb.GetObjectResponse{Chunk: chunk})
	}), content)
	return err
}

func (s *backendServer) StatObject(ctx context.Context, request *pb.StatObjectRequest) (*pb.StatObjectResponse, error) {
	environment, err := s.environments.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	object, err := environment.Stat(ctx, request.GetKey())
	return &pb.StatObjectResponse{Object: encodeObject(object)}, err
}

func (s *backendServer) PutObject(stream grpc.ClientStreamingServer[pb.PutObjectRequest, pb.PutObjectResponse]) error {
	request, err := stream.Recv()
	if err != nil {
		return err
	}
	environment, err := s.environments.get(request.GetHandle())
	if err != nil {
		return err
	}
	content := &protocol.ChunkReader{Next: func() ([]byte, error) {
		next, err := stream.Recv()
		return next.GetChunk(), err
	}}
	object, err := environment.Put(stream.Context(), request.GetKey(), content, decodeCondition(request.GetWhen()))
	if err != nil {
		return err
	}
	return stream.SendAndClose(&pb.PutObjectResponse{Object: encodeObject(object)})
}

func (s *backendServer) DeleteObject(ctx context.Context, request *pb.DeleteObjectRequest) (*pb.DeleteObjectResponse, error) {
	environment, err := s.environments.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	return &pb.DeleteObjectResponse{}, environment.Delete(ctx, request.GetKey(), decodeCondition(request.GetWhen()))
}

func (s *backendServer) ListObjects(ctx context.Context, request *pb.ListObjectsRequest) (*pb.ListObjectsResponse, error) {
	environment, err := s.environments.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	page, err := environment.List(ctx, request.GetPrefix(), string(request.GetCursor()))
	response := &pb.ListObjectsResponse{Next: []byte(page.Next)}
	for _, object := range page.Objects {
		response.Objects = append(response.Objects, encodeObject(object))
	}
	return response, err
}

func (s *backendServer) GetParameter(ctx context.Context, request *pb.GetParameterRequest) (*pb.GetParameterResponse, error) {
	environment, err := s.environments.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	parameter, err := environment.Parameter(ctx, request.GetName())
	return &pb.GetParameterResponse{Value: []byte(parameter.Value), Indexable: parameter.Indexable}, err
}

func (s *backendServer) SetParameter(ctx context.Context, request *pb.SetParameterRequest) (*pb.SetParameterResponse, error) {
	environment, err := s.environments.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	return &pb.SetParameterResponse{}, environment.SetParameter(ctx, request.GetName(), string(request.GetValue()))
}

func (s *backendServer) DeleteParameter(ctx context.Context, request *pb.DeleteParameterRequest) (*pb.DeleteParameterResponse, error) {
	environment, err := s.environments.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	return &pb.DeleteParameterResponse{}, environment.DeleteParameter(ctx, request.GetName())
}

func (s *backendServer) ListParameters(ctx context.Context, request *pb.ListParametersRequest) (*pb.ListParametersResponse, error) {
	environment, err := s.environments.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	names, err := environment.ParameterNames(ctx)
	return &pb.ListParametersResponse{Names: names}, err
}

func encodeObject(object Object) *pb.Object {
	return &pb.Object{Key: object.Key, Version: object.Version, Size: object.Size, Modified: timestamppb.New(object.Modified)}
}

func decodeCondition(when *pb.Condition) Condition {
	return Condition{Absent: when.GetAbsent(), Version: when.GetVersion()}
}
