package remote

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
	"github.com/terrace-iac/terrace/sdk"
)

// Notifier returns the notifier that caller reaches.
func Notifier(caller Caller) sdk.Notifier { return notifier{caller} }

type notifier struct{ caller Caller }

func (n notifier) Open(ctx context.Context, settings sdk.Settings) (sdk.Receiver, error) {
	opened, err := openHandle(ctx, n.caller, func(ctx context.Context, conn Conn) (uint64, error) {
		response, err := pb.NewNotifierServiceClient(conn).OpenReceiver(ctx, &pb.OpenReceiverRequest{Settings: settings})
		return response.GetHandle(), err
	})
	if err != nil {
		return nil, err
	}
	return receiver{opened}, nil
}

type receiver struct{ *handle }

func (r receiver) Notify(ctx context.Context, notification sdk.Notification) error {
	encoded := &pb.Notification{
		Id:      notification.ID,
		RunId:   notification.RunID,
		Time:    timestamppb.New(notification.Time),
		Type:    notification.Type,
		Context: notification.Context,
		Command: notification.Command,
		Prefix:  notification.Prefix,
		Cloud:   notification.Cloud,
		Account: notification.Account,
		Region:  notification.Region,
		Step:    notification.Step,
		Status:  notification.Status,
		Text:    []byte(notification.Text),
	}
	return r.call(ctx, Call{Name: "Notify", Repeat: AfterTryAgain}, func(ctx context.Context, conn Conn, id uint64) error {
		_, err := pb.NewNotifierServiceClient(conn).Notify(ctx, &pb.NotifyRequest{Handle: id, Notification: encoded})
		return err
	})
}
