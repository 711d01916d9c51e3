package rollout

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/executor/worker"
	"github.com/terrace-iac/terrace/sdk"
)

// preparePush readies a `state push` on this machine. It returns the arguments
// to run, and what to call once they have succeeded.
func (b *bench) preparePush(ctx context.Context, args []string) (_ []string, pushed func() error, err error) {
	pushed = func() error { return nil }
	file := worker.PushedFile(args)
	if b.InJobs || file == "" {
		return args, pushed, nil
	}
	unsaved := strings.HasSuffix(file, worker.UnsavedStateFile)
	if file == worker.UnsavedStateFile {
		if file, pushed, err = b.fetchUnsaved(ctx); err != nil {
			return nil, nil, err
		}
	}
	args = slices.Clone(args[:len(args)-1])
	access, err := b.env.State(ctx, b.name())
	state, _ := os.ReadFile(file) // OpenTofu reports a file that cannot be read.
	if err != nil || access.Config["path"] == "" || !filepath.IsAbs(file) || !json.Valid(state) {
		return append(args, file), pushed, err
	}
	// OpenTofu writes a local state in place. A full disk cuts it short, and nothing can be pushed over that.
	moved, err := b.writer.SetBrokenStateAside(ctx, access)
	if moved != "" {
		b.warnOfStep(fmt.Sprintf("%s was cut short, and is kept as %s", access.Key, moved))
	}
	// It may also give up before it counts the serial up, and then refuse the push for that.
	if unsaved && b.env.Ledger.SharesSerial(ctx, access, state) {
		args = append(args, "-force")
	}
	return append(args, file), pushed, err
}

// fetchUnsaved returns the path of the step's unsaved state, wherever that is kept.
func (b *bench) fetchUnsaved(ctx context.Context) (path string, pushed func() error, err error) {
	kept := b.writer.UnsavedState(b.name())
	state, err := kept.Read(ctx)
	if worker.HasUnsaved(b.ownFolder()) || errors.Is(err, sdk.ErrNotFound) {
		return worker.UnsavedState(b.ownFolder()), func() error { return nil }, nil
	}
	if err == nil {
		path, err = b.env.TempFile()
	}
	if err != nil {
		return "", nil, err
	}
	return path, func() error { return kept.Delete(ctx) }, os.WriteFile(path, state, 0o600)
}
