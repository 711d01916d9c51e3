// Package web makes the notifiers' requests. Its errors quote neither a URL,
// which may be a credential, nor a reply's body, which may echo one.
package web

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	timeout      = 30 * time.Second
	maxRedirects = 5
)

// Client follows only a redirect that keeps the body and stays on the server.
// Any other would drop the message and look like a success, or carry the
// credentials elsewhere.
var Client = &http.Client{Timeout: timeout, CheckRedirect: func(next *http.Request, via []*http.Request) error {
	first := via[0]
	if next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || len(via) > maxRedirects {
		return http.ErrUseLastResponse
	}
	return nil
}}

// Refusal is an HTTP status that trying again will not change.
type Refusal int

func (r Refusal) Error() string {
	message := "the server answered " + statusText(int(r))
	if r < http.StatusBadRequest {
		message += "; give the URL to which it redirects"
	}
	return message
}

func statusText(code int) string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", code, http.StatusText(code)))
}

// PostJSON is Do for a JSON body. header may be nil.
func PostJSON(ctx context.Context, address string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return nil, errors.New("the URL is malformed")
	}
	if header != nil {
		request.Header, request.Host = header.Clone(), header.Get("Host")
	}
	request.Header.Set("Content-Type", "application/json")
	return Do(request)
}

// Do returns only a response with a 2xx status.
func Do(request *http.Request) (*http.Response, error) {
	response, err := Client.Do(request)
	if err != nil {
		return nil, Unanswered(err)
	}
	if err := Judge(response); err != nil {
		response.Body.Close()
		return nil, err
	}
	return response, nil
}

// Unanswered words the failure of a request that got no response.
func Unanswered(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return fmt.Errorf("%w; put the server's CA in ca-certificates/", err)
	}
	return sdk.RetryLater{Reason: "the server did not answer: " + err.Error()}
}

// Judge returns nil for a 2xx status, and else sdk.RetryLater or a Refusal.
func Judge(response *http.Response) error {
	switch code := response.StatusCode; {
	case code >= http.StatusOK && code < http.StatusMultipleChoices:
		return nil
	case code == http.StatusTooManyRequests, code == http.StatusRequestTimeout, code >= http.StatusInternalServerError:
		return sdk.RetryLater{Reason: "the server answered " + statusText(code), After: retry.After(response.Header)}
	default:
		return Refusal(code)
	}
}
