package ledger

import (
	"context"
	"encoding/json"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/sdk"
)

// Folder is the name under which a step's files and state lie: PREFIX-STEP.
func Folder(prefix, step string) string { return prefix + "-" + step }

func (l *Ledger) outputsKey(step string) string {
	return Folder(l.prefix, step) + "/terraform-output.json"
}

// Outputs returns a step's stored outputs, or nil if they are missing or
// damaged: the state has them too.
func (l *Ledger) Outputs(ctx context.Context, step string) (plan.Outputs, error) {
	content, _, err := l.getIfAny(ctx, l.outputsKey(step))
	if err != nil {
		return nil, err
	}
	var outputs plan.Outputs
	if json.Unmarshal(content, &outputs) != nil {
		return nil, nil //nolint:nilerr // The caller reads them from the state.
	}
	return outputs, nil
}

// SaveOutputs stores all of a step's outputs, secrets included.
func (w *Writer) SaveOutputs(ctx context.Context, step string, outputs plan.Outputs) error {
	if outputs == nil {
		outputs = plan.Outputs{}
	}
	_, err := writeRecord(ctx, w.Ledger, w.outputsKey(step), outputs, sdk.Condition{})
	return err
}

// PublishFiles makes a step's folder in the bucket hold exactly these files.
func (w *Writer) PublishFiles(ctx context.Context, step string, files bundle.Files) error {
	prefix := "steps/" + Folder(w.prefix, step) + "/"
	stored, err := w.list(ctx, prefix)
	if err != nil {
		return err
	}
	// Deleting comes first, because a file may have become a folder.
	for _, object := range stored {
		name := strings.TrimPrefix(object.Key, prefix)
		// The Infralib agent keeps its provider cache in .terraform.
		if _, wanted := files[name]; !wanted && !strings.HasPrefix(name, ".terraform/") {
			if err := w.delete(ctx, object.Key, sdk.Condition{}); err != nil {
				return err
			}
		}
	}
	var group errgroup.Group
	group.SetLimit(SideBySide)
	for name, file := range files {
		group.Go(func() error {
			_, err := w.put(ctx, prefix+name, file.Content, sdk.Condition{})
			return err
		})
	}
	return group.Wait()
}
