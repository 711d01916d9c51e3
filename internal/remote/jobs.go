package remote

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
	"github.com/terrace-iac/terrace/sdk"
)

func (e environment) PrepareJobs(ctx context.Context, setup sdk.Setup) error {
	_, err := setUp(ctx, e, Call{Name: "PrepareJobs"}, setup,
		func(ctx context.Context, client backendClient, id uint64) (pb.BackendService_PrepareJobsClient, error) {
			return client.PrepareJobs(ctx, &pb.PrepareJobsRequest{Handle: id, DryRun: setup.DryRun})
		})
	return err
}

// StartJob is repeated on a restarted plugin. sdk.ErrTryAgain bypasses the
// Caller, since a quota is used up for minutes and the user should hear of it.
func (e environment) StartJob(ctx context.Context, job sdk.JobID, what sdk.Job) error {
	var overQuota error
	err := e.call(ctx, Call{Name: "StartJob"}, func(ctx context.Context, conn Conn, id uint64) error {
		_, err := pb.NewBackendServiceClient(conn).StartJob(ctx, &pb.StartJobRequest{Handle: id, Id: encodeJobID(job), Job: encodeJob(what)})
		if status.Code(err) == codes.Aborted {
			overQuota, err = DecodeError(ctx, err), nil
		}
		return err
	})
	return cmp.Or(err, overQuota)
}

func (e environment) JobStatus(ctx context.Context, job sdk.JobID) (sdk.JobStatus, error) {
	response, err := askBackend(ctx, e, Call{Name: "JobStatus"}, func(ctx context.Context, client backendClient, id uint64) (*pb.GetJobStatusResponse, error) {
		return client.GetJobStatus(ctx, &pb.GetJobStatusRequest{Handle: id, Id: encodeJobID(job)})
	})
	found := sdk.JobStatus{Ended: response.GetEnded(), Failure: string(response.GetFailure()), URL: response.GetUrl(), Limit: response.GetLimit().AsDuration()}
	if response.GetBegan() != nil {
		found.Began = response.GetBegan().AsTime()
	}
	return found, err
}

func (e environment) EndJob(ctx context.Context, job sdk.JobID) error {
	_, err := askBackend(ctx, e, Call{Name: "EndJob"}, func(ctx context.Context, client backendClient, id uint64) (*pb.EndJobResponse, error) {
		return client.EndJob(ctx, &pb.EndJobRequest{Handle: id, Id: encodeJobID(job)})
	})
	return err
}

func (e environment) Secret(ctx context.Context, name string) (string, error) {
	response, err := askBackend(ctx, e, Call{Name: "Secret"}, func(ctx context.Context, client backendClient, id uint64) (*pb.GetSecretResponse, error) {
		return client.GetSecret(ctx, &pb.GetSecretRequest{Handle: id, Name: name})
	})
	return string(response.GetValue()), err
}

func (e environment) SetSecret(ctx context.Context, name, value string) error {
	_, err := askBackend(ctx, e, Call{Name: "SetSecret"}, func(ctx context.Context, client backendClient, id uint64) (*pb.SetSecretResponse, error) {
		return client.SetSecret(ctx, &pb.SetSecretRequest{Handle: id, Name: name, Value: []byte(value)})
	})
	return err
}

func (e environment) DeleteSecret(ctx context.Context, name string) error {
	_, err := askBackend(ctx, e, Call{Name: "DeleteSecret"}, func(ctx context.Context, client backendClient, id uint64) (*pb.DeleteSecretResponse, error) {
		return client.DeleteSecret(ctx, &pb.DeleteSecretRequest{Handle: id, Name: name})
	})
	return err
}

func encodeJobID(id sdk.JobID) *pb.JobID { return &pb.JobID{Step: id.Step, Id: id.ID} }

func encodeJob(job sdk.Job) *pb.Job {
	encoded := &pb.Job{Args: job.Args, Image: job.Image, ImageVersion: job.ImageVersion, Timeout: durationpb.New(job.Timeout)}
	for _, program := range job.Programs {
		encoded.Programs = append(encoded.Programs, &pb.Program{Name: program.Name, Key: program.Key, Sha256: program.SHA256})
	}
	if network := job.Network; network != nil {
		encoded.Network = &pb.Network{Id: network.ID, Subnets: network.Subnets, SecurityGroups: network.SecurityGroups}
	}
	return encoded
}
