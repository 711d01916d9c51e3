package oracle

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

// collection is the SDK's calls for the resources of one kind. It has only those that terrace makes.
type collection struct {
	kind string
	// scope tells it from others of its kind, in retry tokens.
	scope string

	page func(ctx context.Context, page *string) (items []resource, next *string, err error)
	get  func(ctx context.Context, id string) (resource, error)
	// create takes a nil token for one of the SDK's choice.
	create         func(ctx context.Context, name string, token *string) (id *string, err error)
	delete         func(ctx context.Context, id string) error
	cancelDeletion func(ctx context.Context, id string) error
}

func (c collection) all(ctx context.Context) ([]resource, error) {
	return oci.Pages(func(page *string) ([]resource, *string, error) { return c.page(ctx, page) })
}

// list leaves out what is gone, and puts the oldest first.
func (c collection) list(ctx context.Context) ([]resource, error) {
	all, err := c.all(ctx)
	all = slices.DeleteFunc(all, resource.gone)
	slices.SortStableFunc(all, func(a, b resource) int { return a.Created.Compare(b.Created) })
	return all, err
}

// find returns nil if there is none. Display names can repeat, so all hosts
// take the oldest, and one that is being deleted only if there is no other.
func (c collection) find(ctx context.Context, name string) (found *resource, err error) {
	all, err := c.list(ctx)
	for _, item := range all {
		if item.Name == name && (found == nil || found.isBeingDeleted() && !item.isBeingDeleted()) {
			found = &item
		}
	}
	return found, err
}

var errChanging = errors.New("is still changing")

func stillChanging(err error) bool { return errors.Is(err, errChanging) }

// settled waits until a resource is in no state of passage.
func (c collection) settled(ctx context.Context, id string) (item resource, err error) {
	began := time.Now()
	// A resource may not be found in the first moments of its life.
	curable := func(err error) bool {
		return stillChanging(err) || oci.Missing(err) && time.Since(began) < time.Minute
	}
	err = settle.RetryFor(ctx, patience, curable, func() error {
		item, err = c.get(ctx, id)
		if err == nil && item.changing() {
			return fmt.Errorf("the %s %s %w: %s", c.kind, id, errChanging, item.State)
		}
		return err
	})
	return item, err
}

// ensure returns the resource of a display name, which it creates if need
// be. It returns nil only for a dry run.
func (c collection) ensure(ctx context.Context, name string, setup sdk.Setup) (*resource, error) {
	found, err := c.find(ctx, name)
	if err == nil && (found == nil || found.isBeingDeleted()) {
		found = nil
		err = setup.Do(sdk.Operation{Verb: sdk.VerbCreate, Kind: c.kind, Name: name}, func() error {
			made, err := c.createOnce(ctx, name)
			found = &made
			return err
		})
	}
	if err != nil {
		return found, err
	}
	if found == nil || !found.changing() {
		return found, nil
	}
	ready, err := c.settled(ctx, found.ID)
	return &ready, err
}

// createOnce gives hosts that race the same retry token, and so one resource.
// A token whose resource was deleted since gives way to the next in a row.
func (c collection) createOnce(ctx context.Context, name string) (made resource, err error) {
	const mostTokens = 100
	for generation := range mostTokens {
		token := retryToken(c.kind, c.scope, fmt.Sprint(generation), name)
		var id *string
		err = settle.Retry(ctx, func(err error) bool { return oci.Busy(err) && !oci.HasCode(err, "InvalidatedRetryToken") }, func() error {
			id, err = c.create(ctx, name, &token)
			return err
		})
		if err == nil {
			made, err = c.settled(ctx, optional.Value(id))
		}
		if !oci.HasCode(err, "InvalidatedRetryToken") && (err != nil || !made.isBeingDeleted()) {
			return made, err
		}
	}
	return made, fmt.Errorf("the %s %s was deleted too often in the last day", c.kind, name)
}

func retryToken(parts ...string) string {
	return fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(parts, "\n"))))
}

// whenFree repeats a change that a resource refuses while it is busy.
func whenFree[Request, Response any](ctx context.Context, method func(context.Context, Request) (Response, error), request Request) error {
	return settle.Retry(ctx, oci.Busy, func() error { return oci.Do(ctx, method, request) })
}

// remove deletes a resource that was found, and waits until it is gone.
func (c collection) remove(ctx context.Context, item resource, setup sdk.Setup) error {
	return setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: c.kind, Name: item.Name}, func() error {
		if !item.isBeingDeleted() {
			if err := settle.Retry(ctx, oci.Busy, func() error { return c.delete(ctx, item.ID) }); err != nil {
				return err
			}
		}
		return c.awaitGone(ctx, item.ID)
	})
}

func (c collection) awaitGone(ctx context.Context, id string) error {
	return settle.RetryFor(ctx, patience, stillChanging, func() error {
		item, err := c.get(ctx, id)
		if oci.Missing(err) || err == nil && item.gone() {
			return nil
		} else if err != nil {
			return err
		}
		return fmt.Errorf("the %s %s %w: %s", c.kind, id, errChanging, item.State)
	})
}
