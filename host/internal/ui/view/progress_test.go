package view

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/terrace-iac/terrace/host/internal/model/event"
)

func TestAFailureIsShownOnceWithOrWithoutLogs(t *testing.T) {
	const diagnostic, addition = "Error: no quota\n  with aws_vpc.this\n\nError: no route", "Error: the state is in errored.tfstate"
	for _, logs := range []bool{true, false} {
		var out strings.Builder
		progress := NewProgress(Screen{Writer: &out}, true, logs)
		for line := range strings.SplitSeq(diagnostic, "\n") {
			progress.Handle(event.Event{Type: event.Log, Step: "net", Text: line})
		}
		progress.Handle(event.Event{Type: event.Log, Step: "other", Text: addition})
		progress.Handle(event.Event{Type: event.StepFinished, Step: "net", Result: &event.StepResult{
			Name: "net", Status: event.Failed, Error: "tofu apply failed:\n" + diagnostic + "\n\n" + addition, Log: "net.log",
		}})
		progress.Close()
		for _, line := range []string{"Error: no quota", "  with aws_vpc.this", "Error: no route", "tofu apply failed", addition, "full log: net.log"} {
			if n := strings.Count(out.String(), "[net] "+line); n != 1 {
				t.Errorf("with logs %v, %q is shown %d times:\n%s", logs, line, n, &out)
			}
		}
	}
}

func TestLiveLinesFitAnyWindow(t *testing.T) {
	now := time.Now()
	running := []*activeStep{
		{step: "platform-network-north", phase: "apply", detail: "aws_vpc.this:\tCreating...", since: now.Add(-90 * time.Second)},
		{step: "platform-network-south", phase: "waiting for the provider cache", since: now},
		{step: "db", phase: "plan", since: now},
	}
	for _, c := range []struct {
		width, height int
		want          []string
	}{
		{80, 3, []string{"platform-network-north · apply · 1m30s aws_vpc.this: Creating...", "platform-network-south · waiting for the provider cache · 0s", "db · plan · 0s"}},
		{30, 3, []string{"platfo…k-north · apply · 1m30s", "plat…south · waiting for… · 0s", "db · plan · 0s"}},
		{30, 2, []string{"platfo…k-north · apply · 1m30s", "and 2 more"}},
	} {
		if got := liveLines(running, c.width, c.height, now); !slices.Equal(got, c.want) {
			t.Errorf("%d by %d: got %q, want %q", c.width, c.height, got, c.want)
		}
	}
	for width := -2; width < 80; width++ {
		for _, line := range liveLines(running, width, 2, now) {
			if utf8.RuneCountInString(line) > max(width, 1) {
				t.Errorf("%q is wider than %d", line, width)
			}
		}
	}
}
