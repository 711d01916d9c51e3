package api

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/terrace-iac/terrace/internal/clock"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	handshakeLimit = 10 * time.Second
	closeLimit     = 5 * time.Second
	pingInterval   = 4 * time.Minute
	firstPause     = 500 * time.Millisecond
	longestPause   = 30 * time.Second
)

// finalCodes are the answers to a handshake that another attempt would get too.
var finalCodes = []codes.Code{codes.Unauthenticated, codes.PermissionDenied, codes.Unimplemented, codes.InvalidArgument}

// transfer is one task's log on its way, over as many streams as that takes.
type transfer struct {
	*wrapper
	task sdk.Task
	log  <-chan sdk.LogPart
	// unsent is a batch whose sending failed. The protocol has no receipts, so
	// what was sent just before a break may be lost.
	unsent []string
	// end is kept until a stream has closed well.
	end *sdk.TaskEnd
}

func (w *wrapper) ReceiveLog(ctx context.Context, task sdk.Task, log <-chan sdk.LogPart) error {
	t := &transfer{wrapper: w, task: task, log: log}
	pauses := clock.Doubling(firstPause, longestPause)
	renewed := false
	for {
		greeted, err := t.attempt(ctx)
		if greeted {
			pauses.Reset()
			renewed = false
		}
		pause := pauses.NextBackOff()
		switch {
		case err == nil:
			return nil
		case greeted:
			// A summary that is too large for the server must not keep the end from it.
			if status.Code(err) == codes.ResourceExhausted && t.end != nil {
				t.end.Plan = nil
			}
		case status.Code(err) == codes.Unauthenticated && !renewed && w.tokens.forget():
			renewed = true
		case errors.Is(err, sdk.ErrDenied):
			return err
		case slices.Contains(finalCodes, status.Code(err)):
			// The server's own words may echo a header.
			return fmt.Errorf("the server answered %s; check wrapper_url, headers and oauth", status.Code(err))
		case strings.Contains(err.Error(), "tls: failed to verify certificate"):
			return errors.New("the server's certificate is not trusted; check wrapper_url, and put its CA in ca-certificates/")
		case pause > 2*firstPause && strings.HasPrefix(status.Convert(err).Message(), "connection error"):
			// The host will only see this call run out of time, so the cause goes by the log.
			w.warned.Do(func() {
				slog.New(slog.NewJSONHandler(os.Stderr, nil)).Warn("wrapper_url is out of reach, and is tried again: " + status.Convert(err).Message())
			})
		}
		if err := settle.Sleep(ctx, pause); err != nil {
			return err
		}
	}
}

// attempt sends what is left over one stream, and says whether its handshake was accepted.
func (t *transfer) attempt(ctx context.Context) (greeted bool, err error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	patience := time.AfterFunc(handshakeLimit, hangUp)
	defer patience.Stop()
	stream, err := t.dial(ctx)
	if err != nil {
		return false, err
	}
	// If sending fails, receiving says why.
	_ = stream.Send(handshake(t.task))
	if answer, err := stream.Recv(); err != nil {
		return false, err
	} else if answer.GetHandshakeAck() == nil {
		return false, errors.New("the handshake was not acknowledged")
	}
	patience.Stop()

	ended := make(chan error, 1)
	go func() { ended <- awaitEnd(stream) }()
	if err := t.sendLines(ctx, stream, ended); err != nil {
		return true, err
	}
	for _, request := range ending(t.task, t.end) {
		if err := stream.Send(request); errors.Is(err, io.EOF) {
			return true, cmp.Or(<-ended, err)
		} else if err != nil {
			return true, err
		}
	}
	_ = stream.CloseSend() // It cannot fail.
	select {
	case err := <-ended:
		return true, err
	case <-time.After(closeLimit):
		return true, nil
	}
}

// awaitEnd returns nil when the server is done with the stream.
func awaitEnd(stream logStream) error {
	for {
		answer, err := stream.Recv()
		if errors.Is(err, io.EOF) || answer.GetComplete() != nil {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// sendLines returns nil once it has the task's end.
func (t *transfer) sendLines(ctx context.Context, stream logStream, ended <-chan error) error {
	errEarly := errors.New("the server ended the stream early")
	for t.end == nil {
		if len(t.unsent) > 0 {
			if err := stream.Send(batch(t.unsent)); err != nil {
				return err
			}
			t.unsent = nil
		}
		select {
		case part, open := <-t.log:
			if !open {
				return context.Canceled
			}
			t.unsent, t.end = part.Lines, part.End
		case <-time.After(pingInterval):
			if err := stream.Send(ping()); err != nil {
				return err
			}
		case <-ended:
			return errEarly
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}
