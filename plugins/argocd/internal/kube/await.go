package kube

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/cenkalti/backoff/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	firstPause = 20 * time.Millisecond
	lastPause  = 3 * time.Second
)

// Await calls try until it is done or fails for good. It outlasts conflicts
// and an API server that is away, as happens while add-ons are installed.
func Await(ctx context.Context, try func() (done bool, err error)) error {
	var last error
	pauses := backoff.ExponentialBackOff{InitialInterval: firstPause, Multiplier: 1.5, MaxInterval: lastPause}
	for {
		done, err := try()
		switch {
		case err == nil && done:
			return nil
		case ctx.Err() != nil:
		case err != nil && !passing(err):
			return err
		default:
			last = err
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			if last != nil {
				return fmt.Errorf("%w; the last try gave: %w", context.Cause(ctx), last)
			}
			return context.Cause(ctx)
		}
	}
}

// Retry is Await for work that is done when it gives no error.
func Retry(ctx context.Context, work func() error) error {
	return Await(ctx, func() (bool, error) { return true, work() })
}

// AwaitGone deletes an object and waits for its end.
func (c *Client) AwaitGone(ctx context.Context, key Key) error {
	return Await(ctx, func() (bool, error) {
		live, err := c.Get(ctx, key)
		if live == nil || live.GetDeletionTimestamp() != nil {
			return live == nil, err
		}
		return false, c.Delete(ctx, key)
	})
}

func passing(err error) bool {
	switch code := statusCode(err); code {
	case 0:
		var network net.Error
		return errors.As(err, &network)
	case http.StatusConflict, http.StatusUnauthorized, http.StatusTooManyRequests:
		return true
	case http.StatusInternalServerError:
		// A field that a server-side apply does not know gives 500 too, with no reason.
		return apierrors.ReasonForError(err) != ""
	default:
		return code > http.StatusInternalServerError
	}
}

// Refused says whether the API server answered with an error.
func Refused(err error) bool { return statusCode(err) != 0 }

func statusCode(err error) int32 {
	if status, is := errors.AsType[*apierrors.StatusError](err); is {
		return status.ErrStatus.Code
	}
	return 0
}
