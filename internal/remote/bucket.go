package remote

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/terrace-iac/terrace/internal/protocol"
	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
	"github.com/terrace-iac/terrace/sdk"
)

// Get keeps the call open while the caller reads, so that a plugin which dies
// half-way is restarted and the read goes on where it stopped.
func (e environment) Get(ctx context.Context, key string) (io.ReadCloser, sdk.Object, error) {
	ctx, cancel := context.WithCancel(ctx)
	reader, writer := io.Pipe()
	found, failed := make(chan sdk.Object), make(chan error, 1)
	// A caller that has stopped reading must not keep the call blocked.
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		err := e.download(ctx, key, found, writer)
		writer.CloseWithError(err)
		failed <- err
	}()
	select {
	case object := <-found:
		return &objectReader{reader, cancel}, object, nil
	case err := <-failed:
		cancel()
		return nil, sdk.Object{}, err
	}
}

func (e environment) download(ctx context.Context, key string, found chan<- sdk.Object, to io.Writer) error {
	var first *pb.Object
	content := &resumingWriter{to: to}
	return e.call(ctx, Call{Name: "Get"}, func(ctx context.Context, conn Conn, id uint64) error {
		stream, err := pb.NewBackendServiceClient(conn).GetObject(ctx, &pb.GetObjectRequest{Handle: id, Key: key})
		if err != nil {
			return err
		}
		header, err := stream.Recv()
		switch {
		case errors.Is(err, io.EOF) || err == nil && header.GetObject() == nil:
			return fmt.Errorf("the backend did not describe the object %s", key)
		case err != nil:
			return err
		case first == nil:
			first = header.GetObject()
			found <- decodeObject(first)
		case first.GetVersion() != header.GetObject().GetVersion():
			return fmt.Errorf("%s changed while it was being read", key)
		}
		content.restart()
		if err := content.write(header.GetChunk()); err != nil {
			return err
		}
		return receiveAll(stream.Recv, func(next *pb.GetObjectResponse) error { return content.write(next.GetChunk()) })
	})
}

type objectReader struct {
	io.Reader
	cancel context.CancelFunc
}

func (r *objectReader) Close() error {
	r.cancel()
	return nil
}

func (e environment) Stat(ctx context.Context, key string) (sdk.Object, error) {
	response, err := ask(ctx, e.handle, Call{Name: "Stat"}, func(ctx context.Context, conn Conn, id uint64) (*pb.StatObjectResponse, error) {
		return pb.NewBackendServiceClient(conn).StatObject(ctx, &pb.StatObjectRequest{Handle: id, Key: key})
	})
	return decodeObject(response.GetObject()), err
}

func (e environment) Put(ctx context.Context, key string, content io.Reader, when sdk.Condition) (sdk.Object, error) {
	rewind, repeatable, err := replayable(content)
	if err != nil {
		return sdk.Object{}, err
	}
	call := writeCall("Put", when)
	if !repeatable {
		call.Repeat = Never
	}
	response, err := ask(ctx, e.handle, call, func(ctx context.Context, conn Conn, id uint64) (*pb.PutObjectResponse, error) {
		content, err := rewind()
		if err != nil {
			return nil, err
		}
		return upload(ctx, conn, &pb.PutObjectRequest{Handle: id, Key: key, When: encodeCondition(when)}, content)
	})
	return decodeObject(response.GetObject()), err
}

func upload(ctx context.Context, conn Conn, header *pb.PutObjectRequest, content io.Reader) (*pb.PutObjectResponse, error) {
	// If content fails, the stream is cancelled and not closed: the plugin
	// must not take the part for the whole.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := pb.NewBackendServiceClient(conn).PutObject(ctx)
	if err != nil {
		return nil, err
	}
	sendErr := stream.Send(header)
	if sendErr == nil {
		_, err = io.Copy(protocol.ChunkWriter(func(chunk []byte) error {
			sendErr = stream.Send(&pb.PutObjectRequest{Chunk: chunk})
			return sendErr
		}), content)
	}
	// Send returns io.EOF when the plugin has already answered.
	if !errors.Is(sendErr, io.EOF) {
		if sendErr != nil {
			return nil, sendErr
		}
		if err != nil {
			return nil, err
		}
	}
	return stream.CloseAndRecv()
}

func (e environment) Delete(ctx context.Context, key string, when sdk.Condition) error {
	return e.call(ctx, writeCall("Delete", when), func(ctx context.Context, conn Conn, id uint64) error {
		_, err := pb.NewBackendServiceClient(conn).DeleteObject(ctx, &pb.DeleteObjectRequest{Handle: id, Key: key, When: encodeCondition(when)})
		return err
	})
}

func (e environment) List(ctx context.Context, prefix, cursor string) (sdk.Page, error) {
	response, err := ask(ctx, e.handle, Call{Name: "List"}, func(ctx context.Context, conn Conn, id uint64) (*pb.ListObjectsResponse, error) {
		return pb.NewBackendServiceClient(conn).ListObjects(ctx, &pb.ListObjectsRequest{Handle: id, Prefix: prefix, Cursor: []byte(cursor)})
	})
	page := sdk.Page{Next: string(response.GetNext())}
	for _, object := range response.GetObjects() {
		page.Objects = append(page.Objects, decodeObject(object))
	}
	return page, err
}

// writeCall never repeats a conditional write: if the first one took effect,
// the second would report a conflict with itself.
func writeCall(name string, when sdk.Condition) Call {
	if when == (sdk.Condition{}) {
		return Call{Name: name}
	}
	return Call{Name: "conditional " + name, Repeat: Never}
}

func encodeCondition(when sdk.Condition) *pb.Condition {
	return &pb.Condition{Absent: when.Absent, Version: when.Version}
}

func decodeObject(object *pb.Object) sdk.Object {
	if object == nil {
		return sdk.Object{}
	}
	return sdk.Object{Key: object.GetKey(), Version: object.GetVersion(), Size: object.GetSize(), Modified: object.GetModified().AsTime()}
}
