package remote

import (
	"context"
	"errors"
	"io"

	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
	"github.com/terrace-iac/terrace/sdk"
)

// Notifier returns the notifier that caller reaches.
func Notifier(caller Caller) sdk.Notifier { return notifier{caller} }

// Commenter returns the same notifier. One that is no forge's answers sdk.ErrUnsupported.
func Commenter(caller Caller) sdk.CommentReader { return notifier{caller} }

type notifier struct{ caller Caller }

func (n notifier) CommentLimit(ctx context.Context) (int, error) {
	var response *pb.GetCommentLimitResponse
	err := n.caller.Call(ctx, Call{Name: "CommentLimit"}, func(ctx context.Context, conn Conn) (err error) {
		response, err = pb.NewNotifierServiceClient(conn).GetCommentLimit(ctx, &pb.GetCommentLimitRequest{})
		return err
	})
	return int(response.GetBytes()), err
}

func (n notifier) Comment(ctx context.Context, comment sdk.Comment) (bool, error) {
	var response *pb.CommentResponse
	err := n.caller.Call(ctx, Call{Name: "Comment"}, func(ctx context.Context, conn Conn) (err error) {
		response, err = pb.NewNotifierServiceClient(conn).Comment(ctx, &pb.CommentRequest{
			Repository: utf8Text(comment.Repository), PullRequest: int64(comment.PullRequest), Key: comment.Key, Markdown: utf8Text(comment.Markdown),
		})
		return err
	})
	return response.GetPosted(), postponed(response.GetRetryLater(), err)
}

func (n notifier) Merged(ctx context.Context, query sdk.MergedQuery) (sdk.Merged, error) {
	var response *pb.GetMergedResponse
	err := n.caller.Call(ctx, Call{Name: "Merged"}, func(ctx context.Context, conn Conn) (err error) {
		response, err = pb.NewNotifierServiceClient(conn).GetMerged(ctx, &pb.GetMergedRequest{
			Repository: utf8Text(query.Repository), Commit: query.Commit, Branch: utf8Text(query.Branch), Key: query.Key,
		})
		return err
	})
	merged := sdk.Merged{PullRequest: int(response.GetPullRequest()), Head: response.GetHead(), Markdown: response.GetMarkdown()}
	return merged, postponed(response.GetRetryLater(), err)
}

// postponed returns err, unless the response asks for another attempt.
func postponed(later *pb.NotifyResponse_RetryLater, err error) error {
	if later != nil {
		return sdk.RetryLater{Reason: later.GetReason(), After: later.GetAfter().AsDuration()}
	}
	return err
}

func (n notifier) Open(ctx context.Context, settings sdk.Settings) (sdk.Receiver, error) {
	takesLogs := false
	opened, err := openHandle(ctx, n.caller, func(ctx context.Context, conn Conn) (uint64, error) {
		response, err := pb.NewNotifierServiceClient(conn).OpenReceiver(ctx, &pb.OpenReceiverRequest{Settings: settings})
		takesLogs = response.GetTakesLogs()
		return response.GetHandle(), err
	})
	switch {
	case err != nil:
		return nil, err
	case takesLogs:
		return logReceiver{receiver{opened}}, nil
	}
	return receiver{opened}, nil
}

type receiver struct{ *handle }

func (r receiver) Notify(ctx context.Context, notification sdk.Notification) error {
	encoded := encodeNotification(notification)
	response, err := ask(ctx, r.handle, Call{Name: "Notify", Repeat: AfterTryAgain}, func(ctx context.Context, conn Conn, id uint64) (*pb.NotifyResponse, error) {
		return pb.NewNotifierServiceClient(conn).Notify(ctx, &pb.NotifyRequest{Handle: id, Notification: encoded})
	})
	return postponed(response.GetRetryLater(), err)
}

type logReceiver struct{ receiver }

func (r logReceiver) ReceiveLog(ctx context.Context, task sdk.Task, log <-chan sdk.LogPart) error {
	return r.call(ctx, Call{Name: "ReceiveLog", Repeat: Never, Slow: true}, func(ctx context.Context, conn Conn, id uint64) error {
		stream, err := pb.NewNotifierServiceClient(conn).ReceiveLog(ctx)
		if err != nil {
			return err
		}
		err = stream.Send(&pb.ReceiveLogRequest{Part: &pb.ReceiveLogRequest_Start_{Start: &pb.ReceiveLogRequest_Start{
			Handle: id, RunId: utf8Text(task.RunID), Release: int32(task.Release), Step: utf8Text(task.Step), StepType: task.StepType,
			Apply: task.Apply, Destroy: task.Destroy,
		}}})
		for more := true; more && err == nil; {
			var part sdk.LogPart
			select {
			case part, more = <-log:
			case <-ctx.Done():
				return ctx.Err()
			}
			if more {
				err, more = stream.Send(encodeLogPart(part)), part.End == nil
			}
		}
		// After EOF the plugin has already answered.
		if err == nil || errors.Is(err, io.EOF) {
			_, err = stream.CloseAndRecv()
		}
		return err
	})
}
