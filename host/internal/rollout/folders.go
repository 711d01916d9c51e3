package rollout

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/terrace-iac/terrace/host/internal/executor/worker"
)

// readingFolder holds the work folders of commands that step aside for a rollout.
const readingFolder = ".reading"

func (r *Rollout) folderOf(step string) string { return filepath.Join(r.env.Folder("work"), step) }

func (r *Rollout) readingFolderOf(step string) string {
	return filepath.Join(r.env.Folder("work"), readingFolder, step)
}

// stepsWithFolders lists the steps that have a work folder on this machine, whether or not they were ever applied.
func (r *Rollout) stepsWithFolders() (steps []string) {
	for _, parent := range []string{r.folderOf(""), r.readingFolderOf("")} {
		entries, _ := os.ReadDir(parent) // There may be none.
		for _, entry := range entries {
			if entry.IsDir() && entry.Name() != readingFolder {
				steps = append(steps, entry.Name())
			}
		}
	}
	return steps
}

// checkFoldersSaved stops a command that would remove the only copy of a state.
func (r *Rollout) checkFoldersSaved(steps ...string) error {
	for _, step := range steps {
		if left := worker.CheckSaved(r.folderOf(step)); left != nil {
			return fmt.Errorf("%w.\nPush that state, or move the file away if it is no longer needed; then run this command again", left)
		}
	}
	return nil
}

// removeFolders deletes the steps' work folders on this machine, since they hold resolved inputs.
func (r *Rollout) removeFolders(ctx context.Context, steps ...string) error {
	if err := r.checkFoldersSaved(steps...); err != nil {
		return err
	}
	for _, step := range steps {
		for _, folder := range []string{r.folderOf(step), r.readingFolderOf(step)} {
			kept, err := worker.RemoveFolder(ctx, folder)
			if err != nil {
				return fmt.Errorf("remove the work folder of %s: %w", step, err)
			}
			if kept != "" {
				r.bus.Warn(fmt.Sprintf("%s holds states that were found in the work folder of %s; delete it once you have looked at them", kept, step))
			}
		}
	}
	return nil
}
