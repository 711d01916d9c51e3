package oci

import (
	"context"
	"net/url"
	"strings"

	"github.com/terrace-iac/terrace/internal/retry"
)

// Call runs a method of a client, and explains its failure.
func Call[Request, Response any](ctx context.Context, method func(context.Context, Request) (Response, error), request Request) (Response, error) {
	state := &repeats{wait: retry.NewWait(retry.Limit())}
	state.ctx = context.WithValue(ctx, repeatsKey{}, state)
	response, err := method(state.ctx, request)
	if ctx.Err() == nil && state.gaveUp != nil {
		return response, state.gaveUp
	}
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

// Escape makes a name one segment of a path.
func Escape(name string) string { return strings.ReplaceAll(url.QueryEscape(name), "+", "%20") }
