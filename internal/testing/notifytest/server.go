// Package notifytest stands in for the services that notifiers reach. Each
// server listens on loopback, and holds its client to the service's documented rules.
package notifytest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"
)

// Server keeps the messages that it has accepted.
type Server[Message any] struct {
	URL string

	t        testing.TB
	mu       sync.Mutex
	script   []http.HandlerFunc
	accepted []Message
	requests int
	// burst is how many requests may come within a second, and 0 for any number.
	burst  int
	recent []time.Time
	// notBefore is the end of the last Retry-After.
	notBefore time.Time
}

// serve calls handle for one request at a time.
func serve[Message any](t testing.TB, handle func(*Server[Message], http.ResponseWriter, *http.Request)) *Server[Message] {
	s := &Server[Message]{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.requests++
		switch {
		case len(s.script) > 0:
			s.script[0](w, request)
			s.script = s.script[1:]
		case s.throttles():
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			handle(s, w, request)
		}
	}))
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

func (s *Server[Message]) throttles() bool {
	now := time.Now()
	if now.Before(s.notBefore) {
		s.t.Errorf("a request came %s before the end of Retry-After", s.notBefore.Sub(now))
	}
	s.recent = slices.DeleteFunc(s.recent, func(at time.Time) bool { return now.Sub(at) >= time.Second })
	if s.burst > 0 && len(s.recent) >= s.burst {
		s.notBefore = now.Add(time.Second)
		return true
	}
	s.recent = append(s.recent, now)
	return false
}

// Throttle answers 429 beyond so many requests in a second, and fails the test
// if the client then does not wait.
func (s *Server[Message]) Throttle(burst int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.burst = burst
}

// Answer makes the next request get this, in the place of the service's own
// answer. header holds names and values by turns.
func (s *Server[Message]) Answer(status int, body string, header ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.script = append(s.script, func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	})
}

// Messages returns what has been accepted, in order.
func (s *Server[Message]) Messages() []Message {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.accepted)
}

// Requests counts all that came, accepted or not.
func (s *Server[Message]) Requests() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.requests
}

// Each returns one thing about every item.
func Each[Item, Part any](items []Item, part func(Item) Part) []Part {
	parts := make([]Part, len(items))
	for i, item := range items {
		parts[i] = part(item)
	}
	return parts
}
