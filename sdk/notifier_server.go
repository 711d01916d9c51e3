package sdk

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
)

type notifierServer struct {
	pb.UnimplementedNotifierServiceServer
	notifier  Notifier
	receivers handles[Receiver]
}

func (s *notifierServer) OpenReceiver(ctx context.Context, request *pb.OpenReceiverRequest) (*pb.OpenReceiverResponse, error) {
	receiver, err := s.notifier.Open(ctx, request.GetSettings())
	if err != nil {
		return nil, err
	}
	_, takesLogs := receiver.(LogReceiver)
	return &pb.OpenReceiverResponse{Handle: s.receivers.add(receiver), TakesLogs: takesLogs}, nil
}

func (s *notifierServer) Notify(ctx context.Context, request *pb.NotifyRequest) (*pb.NotifyResponse, error) {
	receiver, err := s.receivers.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	err = receiver.Notify(ctx, decodeNotification(request.GetNotification()))
	later, err := postponement(err)
	return &pb.NotifyResponse{RetryLater: later}, err
}

// postponement takes RetryLater out of the errors, since it travels in the response.
func postponement(err error) (*pb.NotifyResponse_RetryLater, error) {
	if later, postponed := errors.AsType[RetryLater](err); postponed {
		return &pb.NotifyResponse_RetryLater{Reason: wireText(err.Error()), After: durationpb.New(later.After)}, nil
	}
	return nil, err
}

var errNoComments = fmt.Errorf("%w: this notifier does not comment on pull requests", ErrUnsupported)

func (s *notifierServer) GetCommentLimit(ctx context.Context, _ *pb.GetCommentLimitRequest) (*pb.GetCommentLimitResponse, error) {
	commenter, comments := s.notifier.(Commenter)
	if !comments {
		return nil, errNoComments
	}
	limit, err := commenter.CommentLimit(ctx)
	return &pb.GetCommentLimitResponse{Bytes: int64(limit)}, err
}

func (s *notifierServer) Comment(ctx context.Context, request *pb.CommentRequest) (*pb.CommentResponse, error) {
	commenter, comments := s.notifier.(Commenter)
	if !comments {
		return nil, errNoComments
	}
	posted, err := commenter.Comment(ctx, Comment{
		Repository: request.GetRepository(), PullRequest: int(request.GetPullRequest()), Key: request.GetKey(), Markdown: request.GetMarkdown(),
	})
	later, err := postponement(err)
	return &pb.CommentResponse{Posted: posted, RetryLater: later}, err
}

func (s *notifierServer) GetMerged(ctx context.Context, request *pb.GetMergedRequest) (*pb.GetMergedResponse, error) {
	reader, reads := s.notifier.(CommentReader)
	if !reads {
		return nil, fmt.Errorf("%w: this notifier does not read comments", ErrUnsupported)
	}
	merged, err := reader.Merged(ctx, MergedQuery{Repository: request.GetRepository(), Commit: request.GetCommit(), Branch: request.GetBranch(), Key: request.GetKey()})
	later, err := postponement(err)
	return &pb.GetMergedResponse{PullRequest: int64(merged.PullRequest), Head: merged.Head, Markdown: merged.Markdown, RetryLater: later}, err
}

func (s *notifierServer) ReceiveLog(stream grpc.ClientStreamingServer[pb.ReceiveLogRequest, pb.ReceiveLogResponse]) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	start := first.GetStart()
	opened, err := s.receivers.get(start.GetHandle())
	if err != nil {
		return err
	}
	receiver, takesLogs := opened.(LogReceiver)
	if !takesLogs {
		return fmt.Errorf("%w: this receiver takes no logs", ErrUnsupported)
	}
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	log := make(chan LogPart)
	go func() {
		if err := passLog(ctx, stream.Recv, log); err != nil {
			cancel()
		}
	}()
	task := Task{
		RunID: start.GetRunId(), Release: int(start.GetRelease()), Step: start.GetStep(), StepType: start.GetStepType(),
		Apply: start.GetApply(), Destroy: start.GetDestroy(),
	}
	if err := receiver.ReceiveLog(ctx, task, log); err != nil {
		return err
	}
	return stream.SendAndClose(&pb.ReceiveLogResponse{})
}

// passLog closes the log however it ends, so that ranging over it is safe.
func passLog(ctx context.Context, receive func() (*pb.ReceiveLogRequest, error), log chan<- LogPart) error {
	defer close(log)
	for part := (LogPart{}); part.End == nil; {
		next, err := receive()
		if err != nil {
			return err
		}
		part.Lines = next.GetLines().GetLines()
		if end := next.GetEnd(); end != nil {
			part.End = &TaskEnd{ExitCode: int(end.GetExitCode()), Error: end.GetError(), Plan: decodePlanSummary(end.GetPlan())}
		}
		select {
		case log <- part:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
