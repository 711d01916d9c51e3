package aws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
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
	"github.com/terrace-iac/terrace/plugins/internal/optional"
)

const (
	// endlessAttempts leaves the end to the rule's time. AWS_MAX_ATTEMPTS replaces it.
	endlessAttempts = 1000
	// fewAttempts are for a failure that the SDK would repeat, but that is unlikely to pass.
	fewAttempts = 3
)

var errFailedAgain = errors.New("it failed again")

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
	wait, found := middleware.GetStackValue(ctx, waitKey{}).(*callWait)
	if !found {
		return nil, retry.ErrGaveUp
	}
	if isLikelyToLast(ctx, failure) {
		wait.likelyToLast++
	}
	if wait.likelyToLast >= fewAttempts {
		return nil, errFailedAgain
	}
	call := awsmiddleware.GetServiceID(ctx) + " " + awsmiddleware.GetOperationName(ctx)
	err := wait.Sleep(ctx, fmt.Errorf("%s: %s", call, brief(failure)), askedPause(failure))
	if errors.Is(err, retry.ErrGaveUp) {
		return nil, retry.ErrGaveUp // The SDK adds the failure.
	}
	if err != nil {
		return nil, err
	}
	return r.Standard.GetRetryToken(ctx, failure)
}

type signingInKey struct{}

// signingIn marks a command's first calls. Later ones wait for a network that was there and is gone.
func signingIn(ctx context.Context) context.Context {
	return context.WithValue(ctx, signingInKey{}, true)
}

// isLikelyToLast tells expired credentials, and a machine without a network or with a wrong endpoint.
func isLikelyToLast(ctx context.Context, failure error) bool {
	if hasCode(failure, badCredentials...) {
		return true
	}
	_, unanswered := errors.AsType[*url.Error](failure)
	outOfReach := unanswered && (retry.Offline(failure) || !retry.Broken(failure))
	return outOfReach && ctx.Value(signingInKey{}) != nil
}

// responseOf is empty for a failure without one.
func responseOf(failure error) http.Response {
	reply, answered := errors.AsType[*smithyhttp.ResponseError](failure)
	if !answered || reply.Response == nil {
		return http.Response{}
	}
	return optional.Value(reply.Response.Response)
}

func askedPause(failure error) time.Duration {
	return retry.After(responseOf(failure).Header)
}

// isBusy is true only if a service of AWS said so, and not for a proxy in place of instance metadata.
func isBusy(failure error) bool {
	_, answered := errors.AsType[smithy.APIError](failure)
	throttled := awsretry.IsErrorThrottles(awsretry.DefaultThrottles).IsErrorThrottle(failure).Bool()
	return throttled || answered && retry.Busy(responseOf(failure).StatusCode)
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

// callWait is the state of one call's repeats.
type callWait struct {
	*retry.Wait
	likelyToLast int
}

// addWait gives each call a wait of its own.
func addWait(stack *middleware.Stack) error {
	return stack.Initialize.Add(middleware.InitializeMiddlewareFunc("Wait",
		func(ctx context.Context, in middleware.InitializeInput, next middleware.InitializeHandler) (middleware.InitializeOutput, middleware.Metadata, error) {
			return next.HandleInitialize(middleware.WithStackValue(ctx, waitKey{}, &callWait{Wait: retry.NewWait(retry.Limit())}), in)
		}), middleware.Before)
}
