package pipelines

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/base/memo"
)

const (
	// SocketVariable tells Terragrunt's auth provider command where to ask.
	SocketVariable = "TERRACE_CREDENTIALS_SOCKET"
	// longestSocketDir leaves room for the socket's name within the system's limit.
	longestSocketDir = 60
)

// answer is what Terragrunt wants from its auth provider command, or an error.
type answer struct {
	Envs  map[string]string `json:"envs,omitempty"`
	Error string            `json:"error,omitempty"`
}

// serve hands out the credentials of a commit's units on a private socket.
// Terragrunt asks in the unit's folder and in that of each dependency.
func (p *Project) serve(ctx context.Context, in *tree, access Access) (env []string, stop func(), err error) {
	parent := os.TempDir()
	if len(parent) > longestSocketDir {
		parent = "/tmp"
	}
	dir, err := os.MkdirTemp(parent, "terrace-")
	if err != nil {
		return nil, nil, err
	}
	socket := filepath.Join(dir, "socket")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, nil, errors.Join(err, os.Remove(dir))
	}
	var granted memo.Map[string, map[string]string]
	grant := func(folder string) (map[string]string, error) {
		return granted.Get(folder, func() (map[string]string, error) {
			if !within(filepath.Clean(folder), in.top) {
				return nil, fmt.Errorf("%s cannot authenticate: it is outside the repository", folder)
			}
			oidc, err := p.authentication(in, in.name(folder))
			if err != nil {
				return nil, err
			}
			return p.credentials(ctx, oidc, access)
		})
	}
	// A hook may leave a connection open, which must not hold up the run.
	serving, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	var group sync.WaitGroup
	group.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			context.AfterFunc(serving, func() { _ = conn.Close() })
			group.Go(func() { reply(conn, grant) })
		}
	})
	return []string{SocketVariable + "=" + socket}, func() {
		_ = listener.Close()
		hangUp()
		group.Wait()
		os.RemoveAll(dir)
	}, nil
}

func reply(conn net.Conn, grant func(folder string) (map[string]string, error)) {
	defer conn.Close()
	var folder string
	var given answer
	err := json.NewDecoder(conn).Decode(&folder)
	if err == nil {
		given.Envs, err = grant(folder)
	}
	if err != nil {
		given = answer{Error: err.Error()}
	}
	_ = json.NewEncoder(conn).Encode(given) // The asker reports an answer that does not come.
}

// Ask is the other end of serve. It prints the credentials of a folder, for Terragrunt.
func Ask(socket, folder string, to io.Writer) error {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return err
	}
	conn, err := net.Dial("unix", socket)
	if err != nil {
		return fmt.Errorf("only `terrace pipelines run` answers this command, through $%s: %w", SocketVariable, err)
	}
	defer conn.Close()
	var given answer
	if err := errors.Join(json.NewEncoder(conn).Encode(folder), json.NewDecoder(conn).Decode(&given)); err != nil {
		return err
	}
	if given.Error != "" {
		return errors.New(given.Error)
	}
	return json.NewEncoder(to).Encode(given)
}
