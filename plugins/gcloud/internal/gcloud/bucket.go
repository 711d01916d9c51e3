package gcloud

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"google.golang.org/api/storage/v1"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/sdk"
)

const pageSize = 1000

func (e *environment) url(key string) string { return "gs://" + e.bucket() + "/" + key }

func objectOf(stored *storage.Object) sdk.Object {
	modified, _ := time.Parse(time.RFC3339, stored.Updated) // Google always sends one.
	return sdk.Object{Key: stored.Name, Version: strconv.FormatInt(stored.Generation, 10), Size: int64(stored.Size), Modified: modified}
}

func (e *environment) head(ctx context.Context, key string) (*storage.Object, error) {
	if err := e.needPrefix(); err != nil {
		return nil, err
	}
	stored, err := do(ctx, "read "+e.url(key), e.storage.Objects.Get(e.bucket(), key))
	if isMissing(err) {
		return nil, fmt.Errorf("%s: %w", e.url(key), sdk.ErrNotFound)
	}
	return stored, err
}

func (e *environment) Stat(ctx context.Context, key string) (sdk.Object, error) {
	stored, err := e.head(ctx, key)
	if err != nil {
		return sdk.Object{}, err
	}
	return objectOf(stored), nil
}

func (e *environment) Get(ctx context.Context, key string) (content io.ReadCloser, object sdk.Object, err error) {
	// The generation that was described may be gone by the time of its download.
	err = settle.Retry(ctx, isMissing, func() error {
		stored, err := e.head(ctx, key)
		if err != nil {
			return err
		}
		return repeat(ctx, func() error {
			reply, err := e.storage.Objects.Get(e.bucket(), key).Generation(stored.Generation).Context(ctx).Download() //nolint:bodyclose // The caller does.
			if err == nil {
				content, object = reply.Body, objectOf(stored)
			}
			return explain("read "+e.url(key), err)
		})
	})
	return content, object, err
}

func (e *environment) List(ctx context.Context, prefix, cursor string) (page sdk.Page, err error) {
	request := e.storage.Objects.List(e.bucket()).Prefix(prefix).MaxResults(pageSize).Fields("nextPageToken", "items(name,generation,size,updated)")
	if cursor != "" {
		request.PageToken(cursor)
	}
	if err := e.needPrefix(); err != nil {
		return page, err
	}
	listed, err := do(ctx, "list "+e.url(prefix), request)
	for _, stored := range optional.Value(listed).Items {
		// The console makes an empty object for each folder.
		if !strings.HasSuffix(stored.Name, "/") {
			page.Objects = append(page.Objects, objectOf(stored))
		}
	}
	page.Next = optional.Value(listed).NextPageToken
	return page, unless(err, isMissing)
}
