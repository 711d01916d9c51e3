package report

import (
	"errors"
	"os"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// largestJobSummary is what GitHub Actions takes from one step. It drops a larger file whole.
const largestJobSummary = 1 << 20

// AppendJobSummary adds Markdown to the summary of a step of GitHub Actions,
// within the room that the step's earlier commands have left.
func AppendJobSummary(path string, summary *event.Summary, secrets *mask.Masker) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	const gap = "\n\n"
	room := largestJobSummary - int(info.Size()) - len(gap)
	if room < smallestBlock {
		return errors.New("this step has used up its 1 MiB; run the command in a step of its own")
	}
	_, err = file.WriteString(gap + Markdown(summary, secrets, room))
	return errors.Join(err, file.Close())
}
