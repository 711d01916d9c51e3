package report

import (
	"fmt"
	"time"

	"github.com/terrace-iac/terrace/host/internal/model/event"
)

// As shares of the timeline's width.
const (
	thinnestBar     = 0.004
	thinnestLabeled = 0.06
	lastTick        = 0.92
)

// timeline has a row for each step that ran, on one axis for all releases.
type timeline struct {
	Ticks    []bar
	Releases []bar
	Rows     []*timelineRow

	start  time.Time
	length time.Duration
}

type timelineRow struct {
	Name string
	Bars []bar
}

// bar is a stretch of time. X and Width are percentages.
type bar struct {
	X, Width     string
	Label, Title string
	Status       event.Status
	ID           string
}

func drawTimeline(d *document) *timeline {
	t := &timeline{start: d.StartedAt, length: d.FinishedAt.Sub(d.StartedAt)}
	if t.length <= 0 {
		return nil
	}
	rows := map[string]*timelineRow{}
	for _, r := range d.Results {
		if r.Took() == "" {
			continue
		}
		if rows[r.Name] == nil {
			rows[r.Name] = &timelineRow{Name: r.Name}
			t.Rows = append(t.Rows, rows[r.Name])
		}
		b := t.bar(r.StartedAt, r.FinishedAt, "")
		b.Status, b.ID, b.Title = r.Status, r.ID, fmt.Sprintf("%s %s: %s, %s", r.Name, r.Version, r.Outcome(), r.Took())
		rows[r.Name].Bars = append(rows[r.Name].Bars, b)
	}
	if len(t.Rows) == 0 {
		return nil
	}
	for _, s := range d.Sections {
		if len(d.Releases) > 1 && !s.from.IsZero() {
			t.Releases = append(t.Releases, t.bar(s.from, s.to, s.Label()))
		}
	}
	for at, step := time.Duration(0), tickStep(t.length); t.share(t.start.Add(at)) < lastTick; at += step {
		t.Ticks = append(t.Ticks, bar{X: percent(t.share(t.start.Add(at))), Label: span(at)})
	}
	return t
}

func (t *timeline) bar(from, to time.Time, label string) bar {
	width := max(t.share(to)-t.share(from), thinnestBar)
	b := bar{X: percent(min(t.share(from), 1-width)), Width: percent(width), Title: label}
	if width >= thinnestLabeled {
		b.Label = label
	}
	return b
}

func (t *timeline) share(at time.Time) float64 {
	return min(max(float64(at.Sub(t.start))/float64(t.length), 0), 1)
}

func percent(share float64) string { return fmt.Sprintf("%.2f%%", share*100) }

// tickStep returns a round time that parts the length into five or fewer.
func tickStep(length time.Duration) time.Duration {
	for _, unit := range []time.Duration{time.Millisecond, 10 * time.Millisecond, time.Second, time.Minute, time.Hour} {
		for _, times := range []int{1, 2, 5, 10, 20, 30} {
			if step := unit * time.Duration(times); 5*step >= length {
				return step
			}
		}
	}
	return (length / 5).Round(time.Hour)
}
