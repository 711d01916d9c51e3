package oracle

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/oracle/oci-go-sdk/v65/identity"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	stateKeySecret = "oracle-customer-secret-key"
	// stateSecretAlone repeats the secret half, for the Infralib agent's builds.
	stateSecretAlone = "oracle-aws-secret-access-key"
	// claimLife is when a claim is taken for that of a host that died.
	claimLife = 10 * time.Minute
)

// stateKey is the customer secret key with which OpenTofu reaches the bucket.
type stateKey struct {
	Access string `json:"accessKey"`
	Secret string `json:"secretKey"`
}

func (n names) stateAccount() account { return account{n.stateUser(), n.stateUser(), n.stateUser()} }

// storedStateKey returns nil if the vault has none.
func (e *environment) storedStateKey(ctx context.Context) (*stateKey, error) {
	content, err := e.Secret(ctx, stateKeySecret)
	if notFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var key stateKey
	// The parser's error could quote the secret.
	if json.Unmarshal([]byte(content), &key) != nil || key.Access == "" || key.Secret == "" {
		return nil, fmt.Errorf("the secret %s is not JSON with accessKey and secretKey; schedule its deletion, and an administrator's next run makes a new key", stateKeySecret)
	}
	return &key, nil
}

// ensureStateKey takes a nil iam for a caller who may not use it.
func (e *environment) ensureStateKey(ctx context.Context, iam *iam, setup sdk.Setup) error {
	err := fmt.Errorf("%w: the vault has no key for OpenTofu's state, and these credentials cannot make one", sdk.ErrDenied)
	if iam != nil {
		err = e.provideStateKey(ctx, iam, setup)
		if !denied(err) {
			return err
		}
	}
	if stored, readErr := e.storedStateKey(ctx); stored != nil || readErr != nil {
		return readErr
	}
	if os.Getenv(accessKeyVariable) == "" {
		return needsAdministrator(err)
	}
	setup.Tell(sdk.Operation{Verb: sdk.VerbKeep, Kind: "customer secret key", Name: "$" + accessKeyVariable, Note: "the vault has none, so only OpenTofu on this machine reaches the state"})
	return nil
}

func (e *environment) provideStateKey(ctx context.Context, iam *iam, setup sdk.Setup) error {
	user, err := iam.ensureAccount(ctx, e.stateAccount(), e.grantBucket("group "+e.stateUser()), setup)
	if err != nil {
		return err
	}
	if user != nil {
		key, _, err := e.liveStateKey(ctx, iam, user.ID)
		if err != nil {
			return err
		}
		if key != nil {
			return nil
		}
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbCreate, Kind: "customer secret key", Name: e.stateKey(), Note: "kept in the vault"}, func() error {
		release, err := e.claimStateKey(ctx)
		if err != nil {
			return err
		}
		key, err := e.makeStateKey(ctx, iam, user.ID)
		if err = errors.Join(err, release()); err != nil {
			return err
		}
		return e.awaitStateKey(ctx, key)
	})
}

// liveStateKey returns the stored key unless it was revoked, and all of the user's.
func (e *environment) liveStateKey(ctx context.Context, iam *iam, user string) (*stateKey, []resource, error) {
	stored, err := e.storedStateKey(ctx)
	if err != nil {
		return nil, nil, err
	}
	all, err := iam.secretKeys(user).held(ctx)
	if stored == nil || !slices.ContainsFunc(all, func(key resource) bool { return key.ID == stored.Access }) {
		return nil, all, err
	}
	return stored, all, nil
}

// claimStateKey lets one host at a time make the key. The lease cannot, since it is taken after Prepare.
func (e *environment) claimStateKey(ctx context.Context) (release func() error, err error) {
	var claim sdk.Object
	err = settle.RetryFor(ctx, patience, func(err error) bool { return errors.Is(err, sdk.ErrConflict) }, func() error {
		when := sdk.Condition{Absent: true}
		if other, err := e.Stat(ctx, stateKeyClaim); err == nil && time.Since(other.Modified) > claimLife {
			when = sdk.Condition{Version: other.Version}
		}
		claim, err = e.Put(ctx, stateKeyClaim, strings.NewReader(rand.Text()), when)
		return err
	})
	return func() error {
		return e.Delete(context.WithoutCancel(ctx), stateKeyClaim, sdk.Condition{Version: claim.Version})
	}, err
}

func (e *environment) makeStateKey(ctx context.Context, iam *iam, user string) (*stateKey, error) {
	key, all, err := e.liveStateKey(ctx, iam, user)
	if err != nil {
		return key, err
	}
	if key != nil {
		return key, nil
	}
	// A user may have two keys, and nobody knows the secret of one that was never stored.
	lost := slices.DeleteFunc(all, func(key resource) bool { return key.Name != e.stateKey() })
	if err := iam.secretKeys(user).revoke(ctx, lost...); err != nil {
		return nil, err
	}
	made, err := oci.Call(ctx, iam.api.CreateCustomerSecretKey, identity.CreateCustomerSecretKeyRequest{
		UserId: &user, CreateCustomerSecretKeyDetails: identity.CreateCustomerSecretKeyDetails{DisplayName: new(e.stateKey())},
	})
	if err != nil {
		return nil, err
	}
	key = &stateKey{optional.Value(made.Id), optional.Value(made.Key)}
	content, err := json.Marshal(key)
	if err != nil {
		return nil, err
	}
	if err := e.SetSecret(ctx, stateSecretAlone, key.Secret); err != nil {
		return nil, err
	}
	return key, e.SetSecret(ctx, stateKeySecret, string(content))
}
