package report

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

func chromium(t *testing.T) string {
	t.Helper()
	testkit.Slow(t)
	for _, name := range []string{
		"chromium", "google-chrome", "google-chrome-stable", "chromium-browser",
		"/Applications/Chromium.app/Contents/MacOS/Chromium", "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	return testkit.Program(t, "chromium")
}

// site serves pages on loopback, and notes what is asked of it.
type site struct {
	*httptest.Server
	mu    sync.Mutex
	pages map[string]string
	asked []string
}

func newSite(t *testing.T) *site {
	s := &site{pages: map[string]string{}}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.asked = append(s.asked, r.URL.Path)
		w.Header().Set("Content-Type", "text/html")
		_, _ = w.Write([]byte(s.pages[r.URL.Path]))
	}))
	t.Cleanup(s.Close)
	return s
}

// load returns the DOM that Chromium makes of a page, what else it asked for, and its console.
func (s *site) load(t *testing.T, content string) (page dom, requests []string, console string) {
	t.Helper()
	s.mu.Lock()
	s.pages["/report"], s.asked = content, nil
	s.mu.Unlock()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--use-mock-keychain", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--enable-logging=stderr", "--user-data-dir=" + t.TempDir(), "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	var log strings.Builder
	browser := exec.CommandContext(t.Context(), chromium(t), append(args, s.URL+"/report")...)
	browser.Stderr = &log
	out, err := browser.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &log)
	}
	for line := range strings.Lines(log.String()) {
		if strings.Contains(line, ":CONSOLE") {
			console += line
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	// The browser asks for an icon whatever the page says.
	requests = slices.DeleteFunc(slices.Clone(s.asked), func(path string) bool { return path == "/report" || path == "/favicon.ico" })
	return parseHTML(t, string(out)), requests, console
}

func TestChromiumRunsNothingAndFetchesNothing(t *testing.T) {
	s := newSite(t)
	report := written(t, "awkward.html", awkwardSummary(s.URL))
	page, requests, console := s.load(t, report)
	checkAwkwardTexts(t, page, s.URL)
	// A style that did not match the policy would show on the console.
	if title := page.all("title")[0].text(); title == "ran" || len(requests) > 0 || console != "" {
		t.Errorf("title %q, requests %q, console %q", title, requests, console)
	}
	for selector, want := range map[string]int{".node": 3, ".arrow": 1, ".step": 3, ".change": 2, "#timeline": 1, "#errors": 1, "#approvals": 1, "style": 1} {
		if got := len(page.all(selector)); got != want {
			t.Errorf("%d of %s, want %d", got, selector, want)
		}
	}

	t.Run("the policy stops markup that got in", func(t *testing.T) {
		page, requests, console := s.load(t, strings.Replace(report, "<main>", "<main>"+awkward("", s.URL), 1))
		if title := page.all("title")[0].text(); title == "ran" || len(requests) > 0 || !strings.Contains(console, "Content Security Policy") {
			t.Errorf("title %q, requests %q, console %q", title, requests, console)
		}
	})
	t.Run("without the policy this test would notice", func(t *testing.T) {
		page, requests, _ := s.load(t, "<title>page</title>"+awkward("", s.URL))
		if title := page.all("title")[0].text(); title != "ran" || !slices.Contains(requests, "/img") {
			t.Errorf("title %q, requests %q", title, requests)
		}
	})
}

func TestPageAtEverySize(t *testing.T) {
	for name, c := range map[string]struct {
		summary *event.Summary
		want    map[string]int
	}{
		"one":      {oneStep(), map[string]int{".node": 1, ".arrow": 0, ".step": 1, ".attribute": 2, ".notice": 0}},
		"steps":    {manySteps(), map[string]int{".node": 200, ".arrow": 200, ".step": 200, ".more": 1}},
		"releases": {manyReleases(), map[string]int{".node": 2, ".step": 1, ".quiet": 2, ".release": 1}},
		"drift":    {drifted(), map[string]int{"#drift": 1, "#pending": 1, ".diff": 2, ".step": 3}},
	} {
		page := parseHTML(t, written(t, name+".html", c.summary))
		for selector, want := range c.want {
			if got := len(page.all(selector)); got != want {
				t.Errorf("%s: %d of %s, want %d", name, got, selector, want)
			}
		}
		for _, link := range page.all("a") {
			if target := link.attr("href"); target != "" && (target[0] != '#' || len(page.all(target)) != 1) {
				t.Errorf("%s: the link %s leads to no place on the page", name, target)
			}
		}
	}
}
