package worker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
)

func (t *tofu) exec(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) (exitCode int, err error) {
	if PushedFile(args) == UnsavedStateFile {
		args = append(slices.Clone(args[:len(args)-1]), t.folder.path(UnsavedStateFile))
	}
	if stdin, err = t.checkPush(args, stdin); err != nil {
		return 1, err
	}
	t.learnStateSecrets(ctx)
	// The command may replace modules, providers or the backend.
	modules := t.folder.record.Modules
	t.folder.record.Modules, t.folder.record.InitKey = nil, ""
	err = t.folder.saveRecord()
	t.folder.record.Modules = modules
	if err != nil {
		return 1, err
	}
	input, done, err := asFile(stdin)
	if err != nil {
		return 1, err
	}
	defer done()

	out := t.job.Secrets.PromptWriter(cmp.Or(stdout, io.Discard))
	errOut := t.job.Secrets.PromptWriter(cmp.Or(stderr, io.Discard))
	state, err := t.run(ctx, command{args: args, stdin: input, env: []string{"TF_CLI_ARGS=-no-color"}}, out, errOut)
	if err := errors.Join(err, out.Close(), errOut.Close()); err != nil {
		return 1, err
	}
	if !state.Success() {
		// The exit code is -1 after a signal.
		return max(state.ExitCode(), 1), ctx.Err()
	}
	return 0, t.notePush(args)
}

// asFile gives a child its input without anyone waiting for that input to end.
func asFile(input io.Reader) (file *os.File, done func(), err error) {
	if file, isFile := input.(*os.File); isFile || input == nil {
		return file, func() {}, nil
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	go func() {
		defer writer.Close()
		_, _ = io.Copy(writer, input) // fails when the child has read all it wants
	}()
	return reader, func() { reader.Close(); writer.Close() }, nil
}
