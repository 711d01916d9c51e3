// Package remote makes a plugin at the far end of a gRPC connection look like
// the interfaces of package sdk. The host and plugintest both use it.
package remote

import (
	"context"
	"sync"

	"google.golang.org/grpc"
)

// Conn is a connection to one process of a plugin. It must be comparable.
type Conn = grpc.ClientConnInterface

// Call describes one call of the SDK to whoever supervises it.
type Call struct {
	// Name is the method's, for messages.
	Name string
	// Repeat says after which failures the call may be made again.
	Repeat Repeat
	// Slow marks an engine's work, which may be silent for long.
	Slow bool
}

// Repeat is a call's promise about being made twice.
type Repeat int

const (
	// Always allows a repeat after sdk.ErrTryAgain and on a restarted plugin.
	Always Repeat = iota
	// AfterTryAgain allows one only when the plugin said that nothing happened.
	AfterTryAgain
	// Never allows none.
	Never
)

// Caller runs attempt on a live connection, as often as call allows and needs.
// The connection stays in use until attempt returns.
type Caller interface {
	Call(ctx context.Context, call Call, attempt func(context.Context, Conn) error) error
}

// Direct is a Caller that makes one attempt on one connection.
type Direct struct{ Conn Conn }

// Call implements Caller.
func (d Direct) Call(ctx context.Context, _ Call, attempt func(context.Context, Conn) error) error {
	return DecodeError(ctx, attempt(ctx, d.Conn))
}

// handle is something opened inside a plugin. Each process opens it anew.
type handle struct {
	caller Caller
	open   func(context.Context, Conn) (uint64, error)

	mu   sync.Mutex
	conn Conn
	id   uint64
}

func openHandle(ctx context.Context, caller Caller, open func(context.Context, Conn) (uint64, error)) (*handle, error) {
	opened := &handle{caller: caller, open: open}
	return opened, opened.call(ctx, Call{Name: "Open"}, func(context.Context, Conn, uint64) error { return nil })
}

func (h *handle) call(ctx context.Context, call Call, attempt func(context.Context, Conn, uint64) error) error {
	return h.caller.Call(ctx, call, func(ctx context.Context, conn Conn) error {
		id, err := h.on(ctx, conn)
		if err != nil {
			return err
		}
		return attempt(ctx, conn, id)
	})
}

func (h *handle) on(ctx context.Context, conn Conn) (uint64, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.conn != conn {
		id, err := h.open(ctx, conn)
		if err != nil {
			return 0, err
		}
		h.conn, h.id = conn, id
	}
	return h.id, nil
}

// ask is handle.call for an attempt with a result.
func ask[T any](ctx context.Context, h *handle, call Call, attempt func(context.Context, Conn, uint64) (T, error)) (result T, err error) {
	err = h.call(ctx, call, func(ctx context.Context, conn Conn, id uint64) (err error) {
		result, err = attempt(ctx, conn, id)
		return err
	})
	return result, err
}
