package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/internal/words"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	longestLine = 256 << 10
	partLines   = 1024
	partBytes   = 1 << 20
	// backlogBytes is how much of a log is kept for a receiver that does not read.
	backlogBytes = 16 << 20
	// lineCost makes empty lines count towards the limits.
	lineCost = 16
)

var errLogLate = errors.New("its server was out of reach or too slow, until after the task had ended")

// Log passes one task's output to a receiver, and never makes the task wait.
type Log struct {
	grace   time.Duration
	abandon context.CancelFunc
	changed chan struct{}
	done    chan struct{}
	err     error

	mu      sync.Mutex
	backlog []string
	size    int
	// gap counts the lines dropped since the last one kept.
	gap, dropped int
	end          *sdk.TaskEnd
	// over says that nobody reads any more.
	over bool
}

// startLog lets an earlier log, if there is one, arrive first.
func startLog(ctx context.Context, receiver sdk.LogReceiver, task sdk.Task, earlier *Log, grace time.Duration) *Log {
	ctx, abandon := context.WithCancel(ctx)
	l := &Log{grace: grace, abandon: abandon, changed: make(chan struct{}, 1), done: make(chan struct{})}
	parts := make(chan sdk.LogPart)
	go l.feed(ctx, parts)
	go func() {
		defer close(l.done)
		defer abandon()
		if earlier != nil {
			<-earlier.done
		}
		l.err = receiver.ReceiveLog(ctx, task, parts)
		if l.err != nil && ctx.Err() != nil {
			l.err = errLogLate
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.backlog, l.over = nil, true
	}()
	return l
}

// Line adds a masked line without its end.
func (l *Log) Line(line string) {
	line = strings.ToValidUTF8(line, "\uFFFD")
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.over || l.end != nil:
		return
	case l.size+len(line)+lineCost > backlogBytes:
		l.gap++
		return
	}
	l.markGap()
	for len(line) > longestLine {
		cut := longestLine
		for !utf8.RuneStart(line[cut]) {
			cut--
		}
		l.keep(line[:cut])
		line = line[cut:]
	}
	l.keep(line)
}

func (l *Log) markGap() {
	if l.gap > 0 {
		l.keep(fmt.Sprintf("terrace: the receiver fell behind, and lost %s here", words.Count(l.gap, "line")))
		l.dropped, l.gap = l.dropped+l.gap, 0
	}
}

func (l *Log) keep(line string) {
	l.backlog, l.size = append(l.backlog, line), l.size+len(line)+lineCost
	l.wake()
}

func (l *Log) wake() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// End closes the log, which then has a limited time to arrive. planned is nil
// unless the task made a plan. Only the first call counts.
func (l *Log) End(exitCode int, failure string, planned *plan.Plan) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.end != nil {
		return
	}
	l.markGap()
	l.end = (&sdk.TaskEnd{ExitCode: exitCode, Error: failure})
	if planned != nil {
		l.end.Plan = summarize(planned)
	}
	l.wake()
	time.AfterFunc(l.grace, l.abandon)
}

// Wait returns why the log did not arrive whole, if it did not. Call it after End.
func (l *Log) Wait() error {
	<-l.done
	l.mu.Lock()
	defer l.mu.Unlock()
	var gaps error
	if l.dropped > 0 {
		gaps = fmt.Errorf("it fell behind, and lost %s", words.Count(l.dropped, "line"))
	}
	return cmp.Or(l.err, gaps)
}

func (l *Log) feed(ctx context.Context, parts chan<- sdk.LogPart) {
	defer close(parts)
	for {
		part := l.take()
		to, changed := parts, (chan struct{})(nil)
		if len(part.Lines) == 0 && part.End == nil {
			to, changed = nil, l.changed
		}
		select {
		case to <- part:
		case <-changed:
		case <-ctx.Done():
			return
		}
		if part.End != nil {
			return
		}
	}
}

// take returns the next part, which is empty while there is nothing to say.
func (l *Log) take() sdk.LogPart {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.backlog) == 0 {
		return sdk.LogPart{End: l.end}
	}
	count, size := 0, 0
	for ; count < min(len(l.backlog), partLines) && size+len(l.backlog[count]) <= partBytes; count++ {
		size += len(l.backlog[count]) + lineCost
	}
	part := sdk.LogPart{Lines: l.backlog[:count:count]}
	l.backlog, l.size = l.backlog[count:], l.size-size
	return part
}
