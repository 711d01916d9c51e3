package worker

import (
	"io"
	"regexp"
	"strings"
	"sync"
)

// echoFilter keeps Terragrunt from logging twice more an error of the tool that is in the log already.
// It also notes the only reasons for which Terragrunt may succeed without the tool's success.
type echoFilter struct {
	log io.Writer

	mu sync.Mutex
	// known has the lines of those errors, without their indentation.
	known             map[string]bool
	ignored, excluded bool
}

// wrapping is what Terragrunt puts around a failure of the forwarding script.
var wrapping = regexp.MustCompile(`^(ERRO\S* error occurred:|\* Failed to execute ".*/` + regexp.QuoteMeta(tempDir) + `/bin/.*|exit status 1)$`)

func (f *echoFilter) expect(text string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for line := range strings.Lines(text) {
		if f.known == nil {
			f.known = map[string]bool{}
		}
		f.known[strings.TrimSpace(line)] = true
	}
}

func (f *echoFilter) saw() (ignored, excluded bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ignored, f.excluded
}

// Write takes one line at a time.
func (f *echoFilter) Write(line []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	text := strings.TrimSpace(string(line))
	f.ignored = f.ignored || strings.Contains(text, "Ignoring error, reason:")
	f.excluded = f.excluded || strings.Contains(text, "due to exclude block")
	if f.known[text] || f.known != nil && wrapping.MatchString(text) {
		return len(line), nil
	}
	return f.log.Write(line)
}
