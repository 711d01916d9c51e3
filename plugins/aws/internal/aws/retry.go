package aws

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsmiddleware "github.com/aws/aws-sdk-go-v2/aws/middleware"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	awsretry "github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/terrace-iac/terrace/internal/retry"
)

// endlessAttempts leaves the end to the rule's time. AWS_MAX_ATTEMPTS replaces it.
const endlessAttempts = 1000

// retryer lets the SDK say what may be repeated, and package retry for how long.
type retryer struct{ *awsretry.Standard }

func newRetryer(attempts int) aws.Retryer {
	return retryer{awsretry.NewStandard(func(o *awsretry.StandardOptions) {
		o.MaxAttempts, o.RateLimiter = attempts, ratelimit.None
		o.Backoff = awsretry.BackoffDelayerFunc(func(int, error) (time.Duration, error) { return 0, nil })
		// S3 answers so while another write to the same object or bucket is under way.
		codes := map[string]struct{}{"ConditionalRequestConflict": {}, "OperationAborted": {}}
		o.Retryables = append(o.Retryables, awsretry.RetryableErrorCode{Codes: codes})
	})}
}

// GetRetryToken takes the pause, because it is the only step between two attempts that has the call's context.
func (r retryer) GetRetryToken(ctx context.Context, failure error) (func(error) error, error) {
	wait, found := middleware.GetStackValue(ctx, waitKey{}).(*retry.Wait)
	if !found {
		return nil, retry.ErrGaveUp
	}
	var after time.Duration
	if reply, answered := errors.AsType[*smithyhttp.ResponseError](failure); answered && reply.Response != nil && reply.Response.Response != nil {
		after = retry.After(reply.Response.Header)
	}
	call := awsmiddleware.GetServiceID(ctx) + " " + awsmiddleware.GetOperationName(ctx)
	err := wait.Sleep(ctx, fmt.Errorf("%s: %s", call, brief(failure)), after)
	if errors.Is(err, retry.ErrGaveUp) {
		return nil, retry.ErrGaveUp // The SDK adds the failure.
	}
	if err != nil {
		return nil, err
	}
	return r.Standard.GetRetryToken(ctx, failure)
}

// brief leaves out request ids and URLs.
func brief(err error) string {
	if refusal, answered := errors.AsType[smithy.APIError](err); answered {
		return refusal.ErrorCode()
	}
	if request, failed := errors.AsType[*url.Error](err); failed {
		return request.Err.Error()
	}
	return err.Error()
}

type waitKey struct{}

// addWait gives each call a wait of its own.
func addWait(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Wait",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			return next.HandleInitialize(middleware.WithStackValue(ctx, waitKey{}, retry.NewWait(retry.Limit())), in)
		}), middleware.Before)
}
