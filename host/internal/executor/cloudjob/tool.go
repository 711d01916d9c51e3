package cloudjob

import (
	"context"
	"io"
	"os"

	"github.com/terrace-iac/terrace/host/internal/plugin"
	"github.com/terrace-iac/terrace/host/internal/tools"
)

// CheckTool refuses a program from the PATH that jobs cannot run.
func (r *Runner) CheckTool(choice tools.Choice) error {
	_, err := r.copiesOf(choice)
	return err
}

// copiesOf returns the tools that this machine has to hand to jobs. A managed one is in the bucket already.
func (r *Runner) copiesOf(choices ...tools.Choice) (copies []program, err error) {
	for _, choice := range choices {
		if choice.By != tools.ByPath {
			continue
		}
		one, err := r.pathTools.Get(choice.Path, func() (program, error) {
			if err := checkPortable(choice.Path, choice.Kind, r.platform()); err != nil {
				return program{}, err
			}
			sum, err := plugin.FileDigest(choice.Path)
			return program{Name: choice.Kind.Program(), SHA256: sum, open: func(context.Context) (io.ReadCloser, error) { return os.Open(choice.Path) }}, err
		})
		if err != nil {
			return nil, err
		}
		copies = append(copies, one)
	}
	return copies, nil
}

// unpackTool leaves a tool from the host's PATH to be found on the job's, where install puts it.
func (t *task) unpackTool(ctx context.Context) (err error) {
	if t.ManagedTool != nil {
		t.work.Program, err = t.env.Tools.Unpack(ctx, t.ManagedTool)
	}
	return err
}
