package notifytest

import (
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"unicode/utf8"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/types/known/emptypb"
)

// The numbers of a request's payloads.
const (
	handshakePayload = 1
	batchPayload     = 2
	pingPayload      = 3
	completePayload  = 4
	summaryPayload   = 5
)

// Stream is what one stream has carried.
type Stream struct {
	Metadata                 metadata.MD
	Campaign, Step           string
	Command, StepType, Index int
	Lines                    []string
	// Summary has a line such as "m added ADDRESS" for each entry, sorted. The root's name is "-".
	Summary  []string
	Complete bool
	ExitCode int
	Error    string
}

// Wrapper serves wrapper.v1alpha1 below /logs, with gRPC's default limits. It
// reads the fields by their numbers, and so shares no mistake with the plugin's proto file.
type Wrapper struct {
	URL string
	// CA vouches for the server, unless that has no TLS.
	CA []byte

	t       testing.TB
	mu      sync.Mutex
	streams []*Stream
	faults  []fault
}

type fault struct {
	payload protowire.Number
	code    codes.Code
}

// NewWrapper starts a server, with TLS or without.
func NewWrapper(t testing.TB, secure bool) *Wrapper {
	w := &Wrapper{t: t}
	server := httptest.NewUnstartedServer(grpc.NewServer(grpc.UnknownServiceHandler(w.handle)))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Tests fail handshakes on purpose.
	server.EnableHTTP2 = secure
	if secure {
		server.StartTLS()
		w.CA = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	} else {
		server.Config.Protocols = &http.Protocols{}
		server.Config.Protocols.SetUnencryptedHTTP2(true)
		server.Start()
	}
	t.Cleanup(server.Close)
	w.URL = server.URL + "/logs/"
	return w
}

// RefuseHandshake makes one more stream end at its handshake.
func (w *Wrapper) RefuseHandshake(code codes.Code) { w.fail(handshakePayload, code) }

// BreakAfterBatch makes one more stream end once it has taken a batch.
func (w *Wrapper) BreakAfterBatch() { w.fail(batchPayload, codes.Unavailable) }

// BreakAtSummary makes one more stream end at its plan summary.
func (w *Wrapper) BreakAtSummary(code codes.Code) { w.fail(summaryPayload, code) }

func (w *Wrapper) fail(payload protowire.Number, code codes.Code) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = append(w.faults, fault{payload, code})
}

// Streams returns those whose handshake has come, in order.
func (w *Wrapper) Streams() []Stream {
	w.mu.Lock()
	defer w.mu.Unlock()
	return Each(w.streams, func(s *Stream) Stream { return *s })
}

func (w *Wrapper) handle(_ any, server grpc.ServerStream) error {
	if method, _ := grpc.MethodFromServerStream(server); method != "/logs/wrapper.v1alpha1.WrapperService/StreamLogs" {
		return status.Error(codes.Unimplemented, method)
	}
	stream := &Stream{}
	stream.Metadata, _ = metadata.FromIncomingContext(server.Context())
	for {
		request := &emptypb.Empty{}
		if err := server.RecvMsg(request); errors.Is(err, io.EOF) {
			return server.SendMsg(answer(3))
		} else if err != nil {
			return err
		}
		payload := parse(request.ProtoReflect().GetUnknown())[0]
		if err := w.take(stream, payload); err != nil {
			return err
		}
		if payload.number == handshakePayload {
			if err := server.SendMsg(answer(1)); err != nil {
				return err
			}
		}
	}
}

func (w *Wrapper) take(s *Stream, payload field) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if greeted := slices.Contains(w.streams, s); s.Complete || greeted == (payload.number == handshakePayload) {
		w.t.Errorf("payload %d is out of order", payload.number)
	}
	switch fields := parse(payload.bytes); payload.number {
	case handshakePayload:
		s.Campaign, s.Step = fields.text(1), fields.text(2)
		s.Command, s.StepType, s.Index = fields.integer(3), fields.integer(4), fields.integer(5)
		w.streams = append(w.streams, s)
	case batchPayload:
		lines := fields.texts(1)
		if len(lines) > 1024 || slices.ContainsFunc(lines, func(line string) bool { return !utf8.ValidString(line) }) {
			w.t.Errorf("a batch of %d lines is too long, or is not UTF-8", len(lines))
		}
		s.Lines = append(s.Lines, lines...)
	case summaryPayload:
		s.Summary = summaryLines(fields)
	case completePayload:
		s.Complete, s.ExitCode, s.Error = true, fields.integer(1), fields.text(2)
	case pingPayload:
	default:
		w.t.Errorf("there is no payload %d", payload.number)
	}
	if len(w.faults) == 0 || w.faults[0].payload != payload.number {
		return nil
	}
	code := w.faults[0].code
	w.faults = w.faults[1:]
	return status.Error(code, fmt.Sprint("refused, with the metadata ", s.Metadata))
}

// answer is a response whose payload is empty.
func answer(payload protowire.Number) *emptypb.Empty {
	response := &emptypb.Empty{}
	response.ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, payload, protowire.BytesType), nil))
	return response
}

func summaryLines(summary message) []string {
	lines := changeLines("-", parse([]byte(summary.text(1))))
	for _, entry := range summary.texts(2) {
		module := parse([]byte(entry))
		lines = append(lines, changeLines(module.text(1), parse([]byte(module.text(2))))...)
	}
	slices.Sort(lines)
	return lines
}

func changeLines(module string, changes message) (lines []string) {
	list := func(from message, names ...string) {
		for i, name := range names {
			for _, item := range from.texts(protowire.Number(i + 1)) {
				lines = append(lines, module+" "+name+" "+item)
			}
		}
	}
	list(changes, "added", "changed", "destroyed", "replaced", "imported", "forgotten")
	list(parse([]byte(changes.text(8))), "output added", "output changed", "output destroyed")
	for _, encoded := range changes.texts(7) {
		move := parse([]byte(encoded))
		lines = append(lines, module+" moved "+move.text(1)+" to "+move.text(2))
	}
	return lines
}
