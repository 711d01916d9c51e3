package retry_test

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// The clock in these tests is synctest's, so no time really passes.

var errBusy = errors.New("busy")

func TestAPassingFailureIsRepeatedForAMinuteWithNotices(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var notices []string
		beats, began := 0, time.Now()
		ctx := retry.Observe(t.Context(), retry.Observer{Notice: func(line string) { notices = append(notices, line) }, Beat: func() { beats++ }})
		err := retry.Do(ctx, func() error {
			return retry.Do(ctx, func() error { return retry.Later(errBusy, 0) })
		})
		expect.Equal(t, "the time, though one rule is inside another", time.Since(began), time.Minute)
		expect.Equal(t, "the error", err.Error(), "busy, also after 1m0s of trying")
		expect.Equal(t, "its kinds", errors.Is(err, errBusy) && errors.Is(err, retry.ErrGaveUp), true)
		expect.Equal(t, "notices", len(notices), 2)
		expect.Equal(t, "the first notice", strings.HasPrefix(notices[0], "busy; trying again for up to "), true)
		expect.Equal(t, "signs of life in the pauses", beats > 60, true)
	})
}

func TestTheEndOfTheContextEndsAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		err := retry.Do(ctx, func() error { return retry.Later(errBusy, 0) })
		expect.Equal(t, "the deadline", errors.Is(err, context.DeadlineExceeded), true)
	})
}

// server answers with a status or an error for each attempt, and then with 200.
type server struct {
	answers    []answer
	retryAfter string
	bodies     []string
}

type answer struct {
	status int
	err    error
}

func (s *server) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	s.bodies = append(s.bodies, string(body))
	next := answer{status: http.StatusOK}
	if len(s.bodies) <= len(s.answers) {
		next = s.answers[len(s.bodies)-1]
	}
	if next.err != nil {
		return nil, next.err
	}
	return &http.Response{StatusCode: next.status, Header: http.Header{"Retry-After": {s.retryAfter}}, Body: http.NoBody}, nil
}

func (s *server) ask(t *testing.T, method string) error {
	request, err := http.NewRequestWithContext(t.Context(), method, "https://example.test/path?secret", strings.NewReader("body"))
	expect.OK(t, err)
	response, err := retry.Transport{Next: s}.RoundTrip(request)
	if err != nil {
		return err
	}
	return response.Body.Close()
}

func TestOnlyWhatHadNoEffectIsSentAgain(t *testing.T) {
	refused := answer{err: &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}}
	for name, c := range map[string]struct {
		method   string
		answers  []answer
		attempts int
	}{
		"a read after 503":         {http.MethodGet, []answer{{status: 503}, {status: 500}}, 3},
		"a read that broke off":    {http.MethodGet, []answer{{err: syscall.ECONNRESET}}, 2},
		"a read after 404":         {http.MethodGet, []answer{{status: 404}}, 1},
		"an unknown name":          {http.MethodGet, []answer{{err: &net.DNSError{IsNotFound: true}}}, 1},
		"a refused connection":     {http.MethodGet, []answer{refused, refused, refused, refused}, 3},
		"a write after 429":        {http.MethodPost, []answer{{status: 429}}, 2},
		"a write after 503":        {http.MethodPost, []answer{{status: 503}}, 1},
		"a write that broke off":   {http.MethodPost, []answer{{err: io.EOF}}, 1},
		"a write that never began": {http.MethodPost, []answer{{err: &net.OpError{Op: "dial", Err: syscall.ETIMEDOUT}}}, 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			server := &server{answers: c.answers}
			_ = server.ask(t, c.method)
			expect.Equal(t, name, strings.Join(server.bodies, ""), strings.Repeat("body", c.attempts))
		})
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		expect.OK(t, (&server{answers: []answer{{status: 429}}, retryAfter: "42"}).ask(t, http.MethodGet))
		expect.Equal(t, "the pause", time.Since(began), 42*time.Second)

		err := (&server{answers: []answer{{status: 429}}, retryAfter: "3600"}).ask(t, http.MethodGet)
		expect.Equal(t, "a pause past the limit", err.Error(), "example.test answered 429 Too Many Requests, and asks for a pause of 1h0m0s")
		expect.Equal(t, "the time after it", time.Since(began), 42*time.Second)
	})
}

// A minute is what services ask for most often.
func TestAPauseAsLongAsTheLimitIsTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		attempts := 0
		err := retry.Do(t.Context(), func() error {
			attempts++
			return []error{retry.Later(errBusy, 0), retry.Later(errBusy, time.Minute), retry.Later(errBusy, time.Minute)}[attempts-1]
		})
		expect.Equal(t, "attempts", attempts, 3)
		expect.Equal(t, "the end", errors.Is(err, retry.ErrGaveUp), true)
		expect.Equal(t, "the time", time.Since(began).Truncate(time.Second), time.Minute)
	})
}

func TestAMachineWithoutANetworkIsToldInSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		// Go's resolver says this when it reaches no name server.
		offline := answer{err: &net.OpError{Op: "dial", Err: &net.DNSError{Err: "network is unreachable", IsTemporary: true}}}
		expect.OK(t, (&server{answers: []answer{offline, offline}}).ask(t, http.MethodGet))
		err := (&server{answers: slices.Repeat([]answer{offline}, 100)}).ask(t, http.MethodGet)
		expect.Equal(t, "an end that no outer rule repeats", errors.Is(err, retry.ErrGaveUp), true)
		expect.Equal(t, "less than 5 seconds", time.Since(began) < 5*time.Second, true)
	})
}
