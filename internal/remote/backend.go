package remote

import (
	"context"

	"github.com/terrace-iac/terrace/internal/protocol"
	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
	"github.com/terrace-iac/terrace/sdk"
)

// Backend returns the backend that caller reaches.
func Backend(caller Caller) sdk.Backend { return backend{caller} }

type backend struct{ caller Caller }

func (b backend) Describe(ctx context.Context) (sdk.BackendDescription, error) {
	var response *pb.DescribeResponse
	err := b.caller.Call(ctx, Call{Name: "Describe"}, func(ctx context.Context, conn Conn) (err error) {
		response, err = pb.NewBackendServiceClient(conn).Describe(ctx, &pb.DescribeRequest{})
		return err
	})
	description := sdk.BackendDescription{
		StateBackend:     response.GetStateBackend(),
		ModuleSuffix:     response.GetModuleSuffix(),
		StepDefaults:     response.GetStepDefaults(),
		JobPlatform:      response.GetJobPlatform(),
		EncryptionModule: response.GetEncryptionModule(),
		FailureHints:     response.GetFailureHints(),
		RegistryProxy:    sdk.RegistryProxy{Module: response.GetRegistryProxy().GetModule(), Outputs: response.GetRegistryProxy().GetOutputs()},
		SignIn:           decodeSignIn(response.GetSignIn()),
	}
	for _, capability := range response.GetCapabilities() {
		description.Capabilities = append(description.Capabilities, sdk.Capability(capability))
	}
	for _, flag := range response.GetFlags() {
		description.Flags = append(description.Flags, sdk.Flag{Name: flag.GetName(), Usage: flag.GetUsage(), Secret: flag.GetSecret()})
	}
	return description, err
}

func (b backend) Open(ctx context.Context, config sdk.BackendConfig) (sdk.Environment, error) {
	request := &pb.OpenEnvironmentRequest{Prefix: config.Prefix, Settings: config.Settings, Home: []byte(config.Home)}
	opened, err := openHandle(ctx, b.caller, func(ctx context.Context, conn Conn) (uint64, error) {
		response, err := pb.NewBackendServiceClient(conn).OpenEnvironment(ctx, request)
		return response.GetHandle(), err
	})
	if err != nil {
		return nil, err
	}
	return environment{opened}, nil
}

type environment struct{ *handle }

func (e environment) Identity(ctx context.Context) (sdk.Identity, error) {
	response, err := ask(ctx, e.handle, Call{Name: "Identity"}, func(ctx context.Context, conn Conn, id uint64) (*pb.GetIdentityResponse, error) {
		return pb.NewBackendServiceClient(conn).GetIdentity(ctx, &pb.GetIdentityRequest{Handle: id})
	})
	return sdk.Identity{
		Account:       response.GetAccount(),
		Region:        response.GetRegion(),
		Principal:     response.GetPrincipal(),
		Bucket:        response.GetBucket(),
		Facts:         response.GetFacts(),
		Withheld:      response.GetWithheld(),
		BucketMissing: response.GetBucketMissing(),
	}, err
}

func (e environment) State(ctx context.Context, step string) (sdk.StateAccess, error) {
	response, err := ask(ctx, e.handle, Call{Name: "State"}, func(ctx context.Context, conn Conn, id uint64) (*pb.GetStateAccessResponse, error) {
		return pb.NewBackendServiceClient(conn).GetStateAccess(ctx, &pb.GetStateAccessRequest{Handle: id, Step: step})
	})
	return sdk.StateAccess{
		Config:    response.GetConfig(),
		Env:       protocol.Recode[string](response.GetEnv()),
		SecretEnv: protocol.Recode[string](response.GetSecretEnv()),
		Inherit:   response.GetInherit(),
		Key:       response.GetKey(),
	}, err
}

func (e environment) Parameter(ctx context.Context, name string) (sdk.Parameter, error) {
	response, err := ask(ctx, e.handle, Call{Name: "Parameter"}, func(ctx context.Context, conn Conn, id uint64) (*pb.GetParameterResponse, error) {
		return pb.NewBackendServiceClient(conn).GetParameter(ctx, &pb.GetParameterRequest{Handle: id, Name: name})
	})
	return sdk.Parameter{Value: string(response.GetValue()), Indexable: response.GetIndexable()}, err
}

func (e environment) SetParameter(ctx context.Context, name, value string) error {
	return e.call(ctx, Call{Name: "SetParameter"}, func(ctx context.Context, conn Conn, id uint64) error {
		_, err := pb.NewBackendServiceClient(conn).SetParameter(ctx, &pb.SetParameterRequest{Handle: id, Name: name, Value: []byte(value)})
		return err
	})
}

func (e environment) DeleteParameter(ctx context.Context, name string) error {
	return e.call(ctx, Call{Name: "DeleteParameter"}, func(ctx context.Context, conn Conn, id uint64) error {
		_, err := pb.NewBackendServiceClient(conn).DeleteParameter(ctx, &pb.DeleteParameterRequest{Handle: id, Name: name})
		return err
	})
}

func (e environment) ParameterNames(ctx context.Context) ([]string, error) {
	response, err := ask(ctx, e.handle, Call{Name: "ParameterNames"}, func(ctx context.Context, conn Conn, id uint64) (*pb.ListParametersResponse, error) {
		return pb.NewBackendServiceClient(conn).ListParameters(ctx, &pb.ListParametersRequest{Handle: id})
	})
	return response.GetNames(), err
}
