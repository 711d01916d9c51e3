package sdk

import (
	"context"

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
	return &pb.OpenReceiverResponse{Handle: s.receivers.add(receiver)}, nil
}

func (s *notifierServer) Notify(ctx context.Context, request *pb.NotifyRequest) (*pb.NotifyResponse, error) {
	receiver, err := s.receivers.get(request.GetHandle())
	if err != nil {
		return nil, err
	}
	sent := request.GetNotification()
	return &pb.NotifyResponse{}, receiver.Notify(ctx, Notification{
		ID:      sent.GetId(),
		RunID:   sent.GetRunId(),
		Time:    sent.GetTime().AsTime(),
		Type:    sent.GetType(),
		Context: sent.GetContext(),
		Command: sent.GetCommand(),
		Prefix:  sent.GetPrefix(),
		Cloud:   sent.GetCloud(),
		Account: sent.GetAccount(),
		Region:  sent.GetRegion(),
		Step:    sent.GetStep(),
		Status:  sent.GetStatus(),
		Text:    string(sent.GetText()),
	})
}
