package gcloud

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"google.golang.org/api/googleapi"
	"google.golang.org/api/storage/v1"

	"github.com/terrace-iac/terrace/plugins/internal/spool"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	largestObject = 5 << 30
	// writeMark is metadata by which a write knows its own object.
	writeMark = "terrace-write"
)

func (e *environment) conflict(key string) error {
	return fmt.Errorf("%w: %s has changed since it was read", sdk.ErrConflict, e.url(key))
}

// generationOf returns 0, which stands for no object, for a condition without a version.
func (e *environment) generationOf(key string, when sdk.Condition) (int64, error) {
	if when.Version == "" {
		return 0, e.needPrefix()
	}
	generation, err := strconv.ParseInt(when.Version, 10, 64)
	if err != nil || generation <= 0 || when.Absent {
		return 0, e.conflict(key)
	}
	return generation, e.needPrefix()
}

// write also says whether an attempt may have taken effect without a reply.
func (e *environment) write(ctx context.Context, key string, attempt func() error) (unsure bool, err error) {
	err = e.writes.inTurn(ctx, key, func() error {
		return repeat(ctx, func() error {
			err := attempt()
			unsure = unsure || isTransient(err) && !hasStatus(err, http.StatusTooManyRequests)
			return err
		})
	})
	return unsure, err
}

func (e *environment) Put(ctx context.Context, key string, content io.Reader, when sdk.Condition) (sdk.Object, error) {
	generation, err := e.generationOf(key, when)
	if err != nil {
		return sdk.Object{}, err
	}
	body, err := spool.Read(ctx, content, largestObject)
	if err != nil {
		return sdk.Object{}, err
	}
	defer body.Close()
	var stored *storage.Object
	mark := rand.Text()
	unsure, err := e.write(ctx, key, func() (err error) {
		request := e.storage.Objects.Insert(e.bucket(), &storage.Object{Name: key, Metadata: map[string]string{writeMark: mark}}).
			Media(body.Reopen(ctx), googleapi.ChunkSize(0), googleapi.ContentType("application/octet-stream"))
		if when != (sdk.Condition{}) {
			request.IfGenerationMatch(generation)
		}
		stored, err = once(ctx, "write "+e.url(key), request)
		return err
	})
	if err != nil && unsure {
		// A write whose reply was lost has happened, and its repeat loses to it.
		if found, headErr := e.head(ctx, key); headErr == nil && found.Metadata[writeMark] == mark {
			return objectOf(found), nil
		} else if headErr != nil && !errors.Is(headErr, sdk.ErrNotFound) {
			return sdk.Object{}, fmt.Errorf("find out whether %s was written: %w", key, headErr)
		}
	}
	switch {
	case isStale(err), isMissing(err) && generation != 0:
		return sdk.Object{}, e.conflict(key)
	case isMissing(err):
		return sdk.Object{}, fmt.Errorf("the bucket %s: %w", e.bucket(), sdk.ErrNotFound)
	case err != nil:
		return sdk.Object{}, err
	}
	return objectOf(stored), nil
}

func (e *environment) Delete(ctx context.Context, key string, when sdk.Condition) error {
	generation, err := e.generationOf(key, when)
	if err != nil {
		return err
	}
	if when.Absent {
		_, err = e.head(ctx, key)
		if err == nil {
			return e.conflict(key)
		}
		return unless(err, func(err error) bool { return errors.Is(err, sdk.ErrNotFound) })
	}
	request := e.storage.Objects.Delete(e.bucket(), key).Context(ctx)
	if generation != 0 {
		request.IfGenerationMatch(generation)
	}
	unsure, err := e.write(ctx, key, func() error { return explain("delete "+e.url(key), request.Do()) })
	switch {
	case isMissing(err) && (generation == 0 || unsure):
		return nil
	case isMissing(err), isStale(err):
		return e.conflict(key)
	}
	return err
}
