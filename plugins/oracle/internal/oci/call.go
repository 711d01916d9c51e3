package oci

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"

	"github.com/terrace-iac/terrace/plugins/internal/settle"
)

const mostAttempts = 8

// Call runs a method of a client, and explains its failure.
func Call[Request, Response any](ctx context.Context, method func(context.Context, Request) (Response, error), request Request) (Response, error) {
	response, err := method(ctx, request)
	return response, explain(err)
}

// Do is [Call] for the effect alone.
func Do[Request, Response any](ctx context.Context, method func(context.Context, Request) (Response, error), request Request) error {
	_, err := Call(ctx, method, request)
	return err
}

// Pages reads a whole list. read takes nil for the first page, and returns nil after the last.
func Pages[T any](read func(page *string) (items []T, next *string, err error)) (all []T, err error) {
	for page := (*string)(nil); ; {
		items, next, err := read(page)
		if err != nil {
			return nil, err
		}
		all, page = append(all, items...), next
		if page == nil {
			return all, nil
		}
	}
}

// Repeats is for a write that may have a condition. One that was carried out would fail its own repeat.
func Repeats(conditional bool) common.RequestMetadata {
	return common.RequestMetadata{RetryPolicy: repeating(conditional)}
}

// repeating replaces the SDK's policy, which pauses for longer than the host waits for a sign of life.
func repeating(conditional bool) *common.RetryPolicy {
	return new(common.NewRetryPolicy(mostAttempts,
		func(last common.OCIOperationResponse) bool {
			return last.AttemptNumber < mostAttempts && repeatable(explain(last.Error), conditional, int(last.AttemptNumber))
		},
		func(last common.OCIOperationResponse) time.Duration {
			return settle.PauseAfter(int(last.AttemptNumber))
		}))
}

// Escape makes a name one segment of a path.
func Escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }
