package rollout

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
)

// keptRuns is how many runs keep their logs on this machine.
const keptRuns = 30

// stepLog is a step's log file for one command. It gets masked lines.
type stepLog struct {
	path    string
	file    *os.File
	publish lineWriter
}

// lineWriter takes whole lines, and hands on each without its end.
type lineWriter func(line string)

func (w lineWriter) Write(lines []byte) (int, error) {
	for line := range strings.Lines(string(lines)) {
		w(strings.TrimRight(line, "\r\n"))
	}
	return len(lines), nil
}

func (r *Rollout) openLog(step string) (*stepLog, error) {
	// A Terragrunt unit's name is a path.
	name := strings.NewReplacer("%", "%25", "/", "%2F").Replace(step)
	path := filepath.Join(r.LogsDir, ledger.Folder(r.Env.Prefix, name)+"-"+r.RunID+".log")
	if r.LogsDir == "" {
		r.pruning.Do(func() { pruneLogs(r.Env.Folder("logs")) })
		path = filepath.Join(r.Env.Folder("logs"), r.RunID, name+".log")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	return &stepLog{path: path, file: file, publish: func(line string) {
		r.Events.Publish(event.Event{Type: event.Log, Step: step, Text: line})
	}}, nil
}

func pruneLogs(dir string) {
	runs, _ := os.ReadDir(dir)
	for _, run := range runs[:max(len(runs)-keptRuns, 0)] {
		_ = os.RemoveAll(filepath.Join(dir, run.Name()))
	}
}

// Write never fails: a full disk must not end an apply.
func (l *stepLog) Write(lines []byte) (int, error) {
	_, _ = l.file.Write(lines)
	return l.publish.Write(lines)
}

func (l *stepLog) writePlan(planned *plan.Plan) {
	fmt.Fprintf(l.file, "terrace: %s\n", planned.Counts())
	for _, line := range planned.Lines() {
		fmt.Fprintln(l.file, line.Text)
	}
}

// close writes a last line, and returns the whole log. It masks that once more,
// since an apply can reveal a secret after a line that holds it was written.
func (l *stepLog) close(last string, secrets *mask.Masker) ([]byte, error) {
	fmt.Fprintln(l.file, strings.TrimSpace(last))
	_ = l.file.Close()
	content, err := os.ReadFile(l.path)
	if err != nil {
		return nil, err
	}
	masked := []byte(secrets.String(string(content)))
	if bytes.Equal(masked, content) {
		return content, nil
	}
	return masked, os.WriteFile(l.path, masked, 0o600)
}
