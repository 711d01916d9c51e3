package retry

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// refusedRepeats is small, because a wrong address is refused just like a server that restarts.
const refusedRepeats = 2

// Transport repeats requests by the rule. A failure that lasts comes back as an
// error with [ErrGaveUp], and not as a response, so that no caller takes it for
// a refusal. Its errors name the host only, since a path or query may be secret.
type Transport struct {
	// Next sends each attempt. It defaults to [http.DefaultTransport].
	Next http.RoundTripper
	// Reads, if set, tells further requests that change nothing, beside GET and HEAD.
	Reads func(*http.Request) bool
}

// RoundTrip repeats a request that may change something only after a 429, or
// when no connection came about.
func (t Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	next := t.Next
	if next == nil {
		next = http.DefaultTransport
	}
	if request.Body != nil && request.Body != http.NoBody && request.GetBody == nil {
		return next.RoundTrip(request)
	}
	reads := request.Method == http.MethodGet || request.Method == http.MethodHead || t.Reads != nil && t.Reads(request)
	var response *http.Response
	attempts := 0
	err := Do(request.Context(), func() error {
		attempts++
		attempt, err := rewound(request, attempts)
		if err != nil {
			return err
		}
		response, err = next.RoundTrip(attempt) //nolint:bodyclose // It is closed below, or returned.
		switch {
		case errors.Is(err, syscall.ECONNREFUSED) && attempts <= refusedRepeats, Broken(err) && (reads || neverSent(err)):
			return Unanswered(fmt.Errorf("%s did not answer: %w", request.URL.Host, err))
		case err != nil:
			return err
		case response.StatusCode == http.StatusTooManyRequests, reads && Busy(response.StatusCode):
			response.Body.Close()
			return Later(&StatusError{request.URL.Host, response.StatusCode}, After(response.Header))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return response, nil
}

func rewound(request *http.Request, attempt int) (*http.Request, error) {
	if attempt == 1 || request.GetBody == nil {
		return request, nil
	}
	body, err := request.GetBody()
	if err != nil {
		return nil, err
	}
	again := request.Clone(request.Context())
	again.Body = body
	return again, nil
}

// StatusError is an answer that says that a server is busy.
type StatusError struct {
	Host string
	Code int
}

func (s *StatusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("%s answered %d %s", s.Host, s.Code, http.StatusText(s.Code)))
}

// Busy tells the HTTP statuses that may pass.
func Busy(status int) bool {
	if status == http.StatusNotImplemented || status == http.StatusHTTPVersionNotSupported {
		return false
	}
	return status == http.StatusRequestTimeout || status == http.StatusTooManyRequests || status >= http.StatusInternalServerError
}

// Broken tells a connection that timed out or broke off. An unknown name, a
// refused connection and a bad certificate are more likely mistakes.
func Broken(err error) bool {
	if lookup, failed := errors.AsType[*net.DNSError](err); failed {
		return lookup.IsTimeout || lookup.IsTemporary && !lookup.IsNotFound
	}
	if network, failed := errors.AsType[net.Error](err); failed && network.Timeout() {
		return true
	}
	for _, kind := range []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.ECONNABORTED, syscall.EPIPE} {
		if errors.Is(err, kind) {
			return true
		}
	}
	// net/http exports none of these.
	return err != nil && containsAny(err.Error(), "server closed idle connection", "http2: server sent GOAWAY", "stream error: stream ID", "http2: client connection lost")
}

// Unanswered is [Later] for a request that got no answer, and [Briefly] if the machine may be [Offline].
func Unanswered(err error) error {
	if Offline(err) {
		return Briefly(err)
	}
	return Later(err, 0)
}

// Offline tells a name that could not be looked up, which is how a machine without a network fails.
func Offline(err error) bool {
	lookup, failed := errors.AsType[*net.DNSError](err)
	return failed && !lookup.IsTimeout
}

func containsAny(text string, phrases ...string) bool {
	for _, phrase := range phrases {
		if strings.Contains(text, phrase) {
			return true
		}
	}
	return false
}

func neverSent(err error) bool {
	operation, failed := errors.AsType[*net.OpError](err)
	return failed && operation.Op == "dial"
}

// After returns the pause that a response's Retry-After asks for, or 0.
func After(header http.Header) time.Duration {
	asked := header.Get("Retry-After")
	seconds, err := strconv.ParseUint(asked, 10, 31)
	if err == nil {
		return time.Duration(seconds) * time.Second
	}
	until, err := http.ParseTime(asked)
	if err != nil {
		return 0
	}
	return Until(until, header)
}

// Until measures a time against the server's own clock, if its response tells the time.
func Until(until time.Time, header http.Header) time.Duration {
	now, err := http.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}
