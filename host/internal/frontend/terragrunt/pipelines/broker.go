package pipelines

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/base/memo"
	"github.com/terrace-iac/terrace/host/internal/base/socket"
)

// SocketVariable tells Terragrunt's auth provider command where to ask.
const SocketVariable = "TERRACE_CREDENTIALS_SOCKET"

// answer is what Terragrunt wants from its auth provider command. Only a custom command gives the last two.
type answer struct {
	Envs map[string]string `json:"envs,omitempty"`
	Keys json.RawMessage   `json:"awsCredentials,omitempty"`
	Role json.RawMessage   `json:"awsRole,omitempty"`
}

// result is what goes over the socket.
type result struct {
	Answer answer
	Error  string
}

// broker hands out the credentials of a commit's units on a private socket.
// Terragrunt asks in the unit's folder and in that of each dependency.
type broker struct {
	project *Project
	tree    *tree
	access  Access
	// unit is the one that is planned or applied, or "" if Terragrunt only reads.
	unit string
	dir  string

	// serving outlasts an interrupt, after which OpenTofu still has a state to save.
	serving context.Context
	hangUp  context.CancelFunc
	group   sync.WaitGroup

	sources memo.Map[purpose, tokenSource]
	custom  memo.Map[customRun, answer]

	mu sync.Mutex
	// handedOut holds the names of the variables in all answers so far.
	handedOut map[string]bool
}

// serve is for commands that only read a commit, and end soon. They need the variables env.
// A folder without an authentication block gets no credentials, and no error.
func (p *Project) serve(ctx context.Context, in *tree, access Access) (env []string, stop func(), err error) {
	return p.serveUnit(ctx, member{tree: in}, access)
}

// serveUnit is for the commands that plan or apply one unit, whose credentials are renewed until stop is called.
func (p *Project) serveUnit(ctx context.Context, unit member, access Access) (env []string, stop func(), err error) {
	dir, err := os.MkdirTemp("", "terrace-")
	if err != nil {
		return nil, nil, err
	}
	b := &broker{project: p, tree: unit.tree, access: access, unit: unit.name, dir: dir, handedOut: map[string]bool{}}
	b.serving, b.hangUp = context.WithCancel(context.WithoutCancel(ctx))
	env, err = b.start(ctx)
	if err != nil {
		b.stop()
		return nil, nil, err
	}
	return env, b.stop, nil
}

func (b *broker) start(ctx context.Context) (env []string, err error) {
	if b.unit != "" {
		env, err = b.unitEnv(ctx)
		if err != nil {
			return nil, err
		}
	}
	path, stopServing, err := socket.Serve(ctx, b.reply)
	if err != nil {
		return nil, err
	}
	b.group.Go(func() {
		<-b.serving.Done()
		stopServing()
	})
	return append(env, SocketVariable+"="+path), nil
}

func (b *broker) stop() {
	b.hangUp()
	b.group.Wait()
	os.RemoveAll(b.dir)
}

func (b *broker) reply(ctx context.Context, folder string) result {
	given, err := b.answerFor(ctx, folder)
	if err != nil {
		return result{Error: err.Error()}
	}
	return result{Answer: given}
}

// Ask is the other end of serve. It prints the credentials of a folder, for Terragrunt.
func Ask(path, folder string, to io.Writer) error {
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return err
	}
	given, err := socket.Ask[result](path, folder)
	if err != nil {
		return fmt.Errorf("only `terrace pipelines run` answers this command, through $%s: %w", SocketVariable, err)
	}
	if given.Error != "" {
		return errors.New(given.Error)
	}
	return json.NewEncoder(to).Encode(given.Answer)
}
