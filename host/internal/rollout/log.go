package rollout

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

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
	path := filepath.Join(r.LogsDir, ledger.Folder(r.env.Prefix, step)+"-"+r.Run+".log")
	if r.LogsDir == "" {
		r.pruning.Do(func() { pruneLogs(r.env.Folder("logs")) })
		path = filepath.Join(r.env.Folder("logs"), r.Run, step+".log")
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	return &stepLog{path: path, file: file, publish: func(line string) {
		r.bus.Publish(event.Event{Type: event.Log, Step: step, Text: line})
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

// storeLog closes the log and, under the lease, uploads it.
func (b *bench) storeLog(ctx context.Context) {
	log := b.log
	b.log = nil
	fmt.Fprintln(log.file, strings.TrimSpace(fmt.Sprintf("terrace: %s\n%s", b.result.Status, b.result.Error)))
	_ = log.file.Close()
	content, err := os.ReadFile(log.path)
	// An apply can reveal a secret after a line that holds it was written.
	if masked := b.env.Secrets.String(string(content)); err == nil && masked != string(content) {
		content = []byte(masked)
		err = os.WriteFile(log.path, content, 0o600)
	}
	if err == nil && b.writer != nil {
		err = b.writer.SaveLog(ctx, b.name(), b.Run, content)
	}
	if err != nil {
		b.warnOfStep(fmt.Sprintf("the log is not stored: %v", err))
	}
}
