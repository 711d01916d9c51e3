package notify

import (
	"context"
	"errors"
	"time"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/sdk"
)

// commentLimit leaves room for a last pause and a last attempt after the retry rule's time.
func commentLimit() time.Duration { return 2*retry.Limit() + time.Minute }

// Comment posts what write returns for the forge's limit, and says whether
// there was a pull request. It outlasts ctx a little, so that an interrupt is
// reported too.
func Comment(ctx context.Context, forge sdk.Commenter, comment sdk.Comment, write func(limit int) string) (posted bool, err error) {
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), commentLimit())
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(flushLimit, cancel) })()
	limit, err := forge.CommentLimit(lasting)
	if err != nil {
		return false, err
	}
	comment.Markdown = write(limit)
	err = askForge(lasting, func() (err error) {
		posted, err = forge.Comment(lasting, comment)
		return err
	})
	return posted, err
}

// Merged asks a forge which pull request brought a commit, with the pauses that it asks for.
func Merged(ctx context.Context, forge sdk.CommentReader, query sdk.MergedQuery) (merged sdk.Merged, err error) {
	ctx, cancel := context.WithTimeout(ctx, commentLimit())
	defer cancel()
	err = askForge(ctx, func() (err error) {
		merged, err = forge.Merged(ctx, query)
		return err
	})
	return merged, err
}

// askForge repeats a call that the forge has postponed. The command waits for it, unlike for a notification.
func askForge(ctx context.Context, call func() error) error {
	return retry.Do(ctx, func() error {
		err := call()
		later, postponed := errors.AsType[sdk.RetryLater](err)
		if postponed {
			return retry.Later(err, later.After)
		}
		return err
	})
}
