// Package socket lets the programs that terrace starts put questions to it, over a private Unix socket.
package socket

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
)

// longestDir leaves room for the socket's name within the system's limit.
const longestDir = 60

// Serve answers questions side by side until stop is called. That ends the context of answer, and waits for it.
func Serve[Q, A any](ctx context.Context, answer func(context.Context, Q) A) (path string, stop func(), err error) {
	parent := os.TempDir()
	if len(parent) > longestDir {
		parent = "/tmp"
	}
	dir, err := os.MkdirTemp(parent, "terrace-")
	if err != nil {
		return "", nil, err
	}
	path = filepath.Join(dir, "socket")
	listener, err := net.Listen("unix", path)
	if err != nil {
		return "", nil, errors.Join(err, os.Remove(dir))
	}
	// After an interrupt a program still needs answers, to save its state.
	serving, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	var group sync.WaitGroup
	group.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			group.Go(func() { reply(serving, conn, answer) })
		}
	})
	return path, func() {
		_ = listener.Close()
		hangUp()
		group.Wait()
		os.RemoveAll(dir)
	}, nil
}

func reply[Q, A any](ctx context.Context, conn net.Conn, answer func(context.Context, Q) A) {
	defer conn.Close()
	// A hook may leave a connection open, which must not hold up the run.
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	var question Q
	if json.NewDecoder(conn).Decode(&question) == nil {
		_ = json.NewEncoder(conn).Encode(answer(ctx, question)) // The asker reports an answer that does not come.
	}
}

// Ask is the other end of Serve.
func Ask[A, Q any](path string, question Q) (answer A, err error) {
	conn, err := net.Dial("unix", path)
	if err != nil {
		return answer, err
	}
	defer conn.Close()
	if err := json.NewEncoder(conn).Encode(question); err != nil {
		return answer, err
	}
	err = json.NewDecoder(conn).Decode(&answer)
	return answer, err
}
