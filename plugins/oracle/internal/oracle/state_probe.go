package oracle

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/terrace-iac/terrace/plugins/internal/settle"
)

// awaitStateKey returns once a new key works five times in a row. It flickers
// while it spreads, so the longer it took to work, the longer it is watched.
func (e *environment) awaitStateKey(ctx context.Context, key *stateKey) error {
	const inARow, longestPause = 5, 5 * time.Second
	began := time.Now()
	return settle.ForIAMUpTo(ctx, patience, func(error) bool { return true }, func() error {
		pause := min(time.Since(began)/inARow, longestPause)
		for range inARow {
			if err := e.tryStateKey(ctx, key); err != nil {
				return fmt.Errorf("the new customer secret key does not work yet: %w", err)
			}
			if err := settle.Sleep(ctx, pause); err != nil {
				return err
			}
		}
		return nil
	})
}

func (e *environment) tryStateKey(ctx context.Context, key *stateKey) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.api.S3URL(e.namespace)+"/"+e.bucket()+"?list-type=2&max-keys=1", nil)
	if err != nil {
		return err
	}
	noBody := fmt.Sprintf("%x", sha256.Sum256(nil))
	request.Header.Set("X-Amz-Content-Sha256", noBody)
	if err := v4.NewSigner().SignHTTP(ctx, aws.Credentials{AccessKeyID: key.Access, SecretAccessKey: key.Secret}, request, noBody, "s3", e.region, time.Now()); err != nil {
		return err
	}
	response, err := (&http.Client{Timeout: time.Minute}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s", request.URL.Host, response.Status)
	}
	return nil
}
