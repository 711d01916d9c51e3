package gcloud

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"google.golang.org/api/googleapi"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

const operationLimit = 15 * time.Minute

// call is a request of any of Google's clients, with its own type C.
type call[C, Reply any] interface {
	Context(context.Context) C
	Do(...googleapi.CallOption) (Reply, error)
}

// once sends a request. what completes "could not" in its error.
func once[C call[C, Reply], Reply any](ctx context.Context, what string, request C) (Reply, error) {
	sdk.Heartbeat(ctx)
	reply, err := request.Context(ctx).Do()
	return reply, explain(what, err)
}

// do repeats a request while Google is busy or out of reach, which its clients leave to the caller.
func do[C call[C, Reply], Reply any](ctx context.Context, what string, request C) (reply Reply, err error) {
	err = repeat(ctx, func() (err error) {
		reply, err = once(ctx, what, request)
		return err
	})
	return reply, err
}

func repeat(ctx context.Context, attempt func() error) error {
	return repeatWhile(ctx, isTransient, attempt)
}

func repeatWhile(ctx context.Context, passing func(error) bool, attempt func() error) error {
	return retry.Do(ctx, func() error {
		err := attempt()
		if err == nil || !passing(err) {
			return err
		}
		return retry.Later(err, askedPause(err))
	})
}

type pagedCall[C, Page any] interface {
	call[C, Page]
	PageToken(string) C
}

// list gathers all pages. What does not exist has no items.
func list[C pagedCall[C, Page], Page, Item any](ctx context.Context, what string, request C, read func(Page) ([]Item, string)) (all []Item, err error) {
	for {
		page, err := do(ctx, what, request)
		if err != nil {
			return all, unless(err, isMissing)
		}
		items, next := read(page)
		all = append(all, items...)
		if next == "" {
			return all, nil
		}
		request = request.PageToken(next)
	}
}

// operation is what the services' long-running operations have in common.
type operation struct {
	Name  string
	Done  bool
	Error *struct{ Message string }
}

var errPending = errors.New("it has not finished")

// await polls an operation to its end. get is the service's Operations.Get.
func await[C call[C, Op], Op any](ctx context.Context, what string, started Op, get func(name string) C) error {
	latest, first := started, true
	return settle.RetryFor(ctx, operationLimit, func(err error) bool { return errors.Is(err, errPending) }, func() error {
		state, err := convert[operation](latest)
		if err == nil && !first {
			latest, err = do(ctx, what, get(state.Name))
			if err == nil {
				state, err = convert[operation](latest)
			}
		}
		first = false
		switch {
		case err != nil:
			return err
		case state.Error != nil:
			return fmt.Errorf("could not %s: %s", what, state.Error.Message)
		case !state.Done:
			return fmt.Errorf("%s: %w", what, errPending)
		}
		return nil
	})
}

// finish sends a request that starts an operation, and awaits that.
func finish[C call[C, Op], G call[G, Op], Op any](ctx context.Context, what string, request C, get func(name string) G) error {
	started, err := do(ctx, what, request)
	if err != nil {
		return err
	}
	return await(ctx, what, started, get)
}

// convert converts between the copies of one message that each client has.
func convert[To, From any](from From) (*To, error) {
	to := new(To)
	encoded, err := json.Marshal(from)
	if err != nil {
		return nil, err
	}
	return to, json.Unmarshal(encoded, to)
}

func errorOf[T any](_ T, err error) error { return err }
