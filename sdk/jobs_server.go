package sdk

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
)

func (s *backendServer) PrepareJobs(request *pb.PrepareJobsRequest, stream grpc.ServerStreamingServer[pb.PrepareJobsResponse]) error {
	jobs, err := environmentAs[Jobs](s, request.GetHandle(), CanRunJobs)
	if err != nil {
		return err
	}
	return jobs.PrepareJobs(stream.Context(), streamingSetup(request.GetDryRun(), stream, func(done *pb.Operation) *pb.PrepareJobsResponse {
		return &pb.PrepareJobsResponse{Operation: done}
	}))
}

func (s *backendServer) StartJob(ctx context.Context, request *pb.StartJobRequest) (*pb.StartJobResponse, error) {
	jobs, err := environmentAs[Jobs](s, request.GetHandle(), CanRunJobs)
	if err != nil {
		return nil, err
	}
	return &pb.StartJobResponse{}, jobs.StartJob(ctx, decodeJobID(request.GetId()), decodeJob(request.GetJob()))
}

func (s *backendServer) GetJobStatus(ctx context.Context, request *pb.GetJobStatusRequest) (*pb.GetJobStatusResponse, error) {
	jobs, err := environmentAs[Jobs](s, request.GetHandle(), CanRunJobs)
	if err != nil {
		return nil, err
	}
	status, err := jobs.JobStatus(ctx, decodeJobID(request.GetId()))
	response := &pb.GetJobStatusResponse{Ended: status.Ended, Failure: []byte(status.Failure), Url: status.URL, Limit: durationpb.New(status.Limit)}
	if !status.Began.IsZero() {
		response.Began = timestamppb.New(status.Began)
	}
	return response, err
}

func (s *backendServer) EndJob(ctx context.Context, request *pb.EndJobRequest) (*pb.EndJobResponse, error) {
	jobs, err := environmentAs[Jobs](s, request.GetHandle(), CanRunJobs)
	if err != nil {
		return nil, err
	}
	return &pb.EndJobResponse{}, jobs.EndJob(ctx, decodeJobID(request.GetId()))
}

func (s *backendServer) GetSecret(ctx context.Context, request *pb.GetSecretRequest) (*pb.GetSecretResponse, error) {
	secrets, err := environmentAs[Secrets](s, request.GetHandle(), CanRunJobs)
	if err != nil {
		return nil, err
	}
	value, err := secrets.Secret(ctx, request.GetName())
	return &pb.GetSecretResponse{Value: []byte(value)}, err
}

func (s *backendServer) SetSecret(ctx context.Context, request *pb.SetSecretRequest) (*pb.SetSecretResponse, error) {
	secrets, err := environmentAs[Secrets](s, request.GetHandle(), CanRunJobs)
	if err != nil {
		return nil, err
	}
	return &pb.SetSecretResponse{}, secrets.SetSecret(ctx, request.GetName(), string(request.GetValue()))
}

func (s *backendServer) DeleteSecret(ctx context.Context, request *pb.DeleteSecretRequest) (*pb.DeleteSecretResponse, error) {
	secrets, err := environmentAs[Secrets](s, request.GetHandle(), CanRunJobs)
	if err != nil {
		return nil, err
	}
	return &pb.DeleteSecretResponse{}, secrets.DeleteSecret(ctx, request.GetName())
}

func decodeJobID(id *pb.JobID) JobID { return JobID{Step: id.GetStep(), ID: id.GetId()} }

func decodeJob(job *pb.Job) Job {
	decoded := Job{Args: job.GetArgs(), Image: job.GetImage(), ImageVersion: job.GetImageVersion(), Timeout: job.GetTimeout().AsDuration()}
	for _, program := range job.GetPrograms() {
		decoded.Programs = append(decoded.Programs, Program{Name: program.GetName(), Key: program.GetKey(), SHA256: program.GetSha256()})
	}
	if network := job.GetNetwork(); network != nil {
		decoded.Network = &Network{ID: network.GetId(), Subnets: network.GetSubnets(), SecurityGroups: network.GetSecurityGroups()}
	}
	return decoded
}
