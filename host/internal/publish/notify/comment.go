package notify

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/terrace-iac/terrace/sdk"
)

// commentLimit leaves room for two of the one-minute pauses that forges ask for.
const commentLimit = 3 * time.Minute

// Comment posts what write returns for the forge's limit, and says whether
// there was a pull request. It outlasts ctx a little, so that an interrupt is
// reported too.
func Comment(ctx context.Context, forge sdk.Commenter, comment sdk.Comment, write func(limit int) string) (posted bool, err error) {
	lasting, cancel := context.WithTimeout(context.WithoutCancel(ctx), commentLimit)
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(flushLimit, cancel) })()
	limit, err := forge.CommentLimit(lasting)
	if err != nil {
		return false, err
	}
	comment.Markdown = write(limit)
	err = new(pacer).retry(lasting, routineAttempts, func() (err error) {
		posted, err = forge.Comment(lasting, comment)
		return err
	})
	if later, postponed := errors.AsType[sdk.RetryLater](err); postponed && later.After > 0 {
		err = fmt.Errorf("%w, and asks for a pause of %s", err, later.After.Round(time.Second))
	}
	return posted, err
}

// Merged asks a forge which pull request brought a commit, with the pauses that it asks for.
func Merged(ctx context.Context, forge sdk.CommentReader, query sdk.MergedQuery) (merged sdk.Merged, err error) {
	ctx, cancel := context.WithTimeout(ctx, commentLimit)
	defer cancel()
	err = new(pacer).retry(ctx, routineAttempts, func() (err error) {
		merged, err = forge.Merged(ctx, query)
		return err
	})
	return merged, err
}
