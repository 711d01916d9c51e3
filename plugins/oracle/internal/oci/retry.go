package oci

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"

	"github.com/terrace-iac/terrace/internal/retry"
)

// The SDK's loop does the repeats, since it keeps a request's retry token and
// rewinds its body. Its policy gets no context, so that comes with the response or the error.

// repeats is the state of one [Call].
type repeats struct {
	ctx    context.Context
	wait   *retry.Wait
	gaveUp error
}

type repeatsKey struct{}

// fewAttempts are for a failure that is unlikely to pass.
const fewAttempts = 4

// Repeats is for a write that may have a condition. One that was carried out would fail its own repeat.
func Repeats(conditional bool) common.RequestMetadata {
	return common.RequestMetadata{RetryPolicy: repeating(conditional)}
}

// FirstCall is for a command's first request, which does not wait for a machine that has no network.
func FirstCall() common.RequestMetadata {
	policy := repeating(false)
	byRule := policy.ShouldRetryOperation
	policy.ShouldRetryOperation = func(last common.OCIOperationResponse) bool {
		if retry.Offline(last.Error) && last.AttemptNumber >= fewAttempts {
			return false
		}
		return byRule(last)
	}
	return common.RequestMetadata{RetryPolicy: policy}
}

func repeating(conditional bool) *common.RetryPolicy {
	const endlessAttempts = 1000
	return new(common.NewRetryPolicy(endlessAttempts,
		func(last common.OCIOperationResponse) bool {
			return repeatable(explain(last.Error), conditional, int(last.AttemptNumber)) && pauseAfter(last)
		},
		func(common.OCIOperationResponse) time.Duration { return 0 }))
}

// pauseAfter waits by the rule, and says whether another attempt may follow.
func pauseAfter(last common.OCIOperationResponse) bool {
	var request *http.Request
	var after time.Duration
	if failure, lost := errors.AsType[*unanswered](last.Error); lost {
		request = failure.request
	} else if response := last.Response.HTTPResponse(); response != nil { //nolint:bodyclose // The SDK has closed it.
		request, after = response.Request, retry.After(response.Header)
	}
	if request == nil {
		return false
	}
	state, inCall := request.Context().Value(repeatsKey{}).(*repeats)
	if !inCall {
		return false
	}
	err := state.wait.Sleep(state.ctx, explain(last.Error), after)
	if errors.Is(err, retry.ErrGaveUp) {
		state.gaveUp = err
	}
	return err == nil
}

// unanswered is the error of a request that got no response.
type unanswered struct {
	error
	request *http.Request
}

func (u *unanswered) Unwrap() error { return u.error }

// dispatcher adds the request to such an error.
type dispatcher struct{ next common.HTTPRequestDispatcher }

func (d dispatcher) Do(request *http.Request) (*http.Response, error) {
	response, err := d.next.Do(request)
	if err != nil {
		return nil, &unanswered{err, request}
	}
	return response, nil
}
