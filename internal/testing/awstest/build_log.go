package awstest

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"
)

type logStream struct {
	Group  string     `json:"logGroupName"`
	Stream string     `json:"logStreamName"`
	Events []logEvent `json:"logEvents,omitempty"`
}

type logEvent struct {
	Time    int64  `json:"timestamp"`
	Message string `json:"message"`
}

// openLog creates a build's stream, and its group if that is missing.
func (c *Cloud) openLog(b *build) error {
	group, stream := b.logsConfig.logNames(b.Project, b.uuid)
	if group == "" {
		return nil
	}
	actions := []string{"logs:CreateLogStream", "logs:PutLogEvents"}
	missing := !c.hasLogGroup(group)
	if missing {
		actions = append(actions, "logs:CreateLogGroup")
	}
	for _, action := range actions {
		if err := c.authorize(caller{arn: b.Role}, need{action, c.arn("logs", "log-group:"+group+":log-stream:"+stream)}); err != nil {
			return err
		}
	}
	if missing {
		// Another build may have been first.
		_, _ = askJSON[struct{}](c, "logs", "CreateLogGroup", logGroup{Name: group})
	}
	if _, err := askJSON[struct{}](c, "logs", "CreateLogStream", logStream{Group: group, Stream: stream}); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	link := fmt.Sprintf("https://console.aws.amazon.com/cloudwatch/home?region=%s#logEvent:group=%s;stream=%s", c.Region, group, stream)
	b.Logs = logsLocation{group, stream, link}
	return nil
}

// shipLog follows a build's output. The function that it returns ships the rest.
func (c *Cloud) shipLog(b *build, path string) (finish func()) {
	var shipping sync.WaitGroup
	ended, sent := make(chan struct{}), 0
	ship := func(last bool) {
		content, err := os.ReadFile(path)
		if !last {
			content = content[:bytes.LastIndexByte(content, '\n')+1]
		}
		if err != nil || len(content) <= sent {
			return
		}
		c.putLines(b.Logs, string(content[sent:]))
		sent = len(content)
		c.mu.Lock()
		defer c.mu.Unlock()
		b.log = content
	}
	shipping.Go(func() {
		for tick := time.Tick(200 * time.Millisecond); ; {
			select {
			case <-tick:
				ship(false)
			case <-ended:
				ship(true)
				return
			}
		}
	})
	return func() {
		close(ended)
		shipping.Wait()
	}
}

// putLines keeps each line's end, as CodeBuild does.
func (c *Cloud) putLines(to logsLocation, text string) {
	if to.Group == "" {
		return
	}
	var events []logEvent
	for line := range strings.Lines(text) {
		events = append(events, logEvent{time.Now().UnixMilli(), line})
	}
	for batch := range slices.Chunk(events, 1000) {
		// A build outlives the deletion of its log group.
		_, _ = askJSON[struct{}](c, "logs", "PutLogEvents", logStream{to.Group, to.Stream, batch})
	}
}
