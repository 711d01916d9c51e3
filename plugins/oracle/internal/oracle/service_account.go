package oracle

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"regexp"

	"github.com/oracle/oci-go-sdk/v65/identity"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

// mostAPIKeys is a user's limit.
const mostAPIKeys = 3

var trusted = regexp.MustCompile(`^ocid1\.(group|dynamicgroup)\.[\w.-]+$`)

func (n names) ciAccount() account {
	return account{n.serviceAccount(), n.serviceGroup(), n.serviceAccount()}
}

// ciStatements cover every command but bootstrap, service-account, delete and those that change tools.
func (n names) ciStatements(subject string) []string {
	inBucket := "target.bucket.name = '" + n.bucket() + "'"
	storage := n.grant(subject, "read buckets", "read objects", "manage objects")
	for i, condition := range []string{inBucket, inBucket, "all {" + inBucket + ", target.object.name != '" + sdk.ToolFolder + "*'}"} {
		storage[i] += " where " + condition
	}
	return append(storage, n.grant(subject,
		"use vaults", "use keys", "manage secret-family", "manage compute-container-family", "use virtual-network-family",
		"inspect compartments", "use clusters", "inspect devops-family")...)
}

func (e *environment) SetServiceAccount(ctx context.Context, spec sdk.ServiceAccountSpec, setup sdk.Setup) (none sdk.Credentials, err error) {
	if err := e.needPrefix(); err != nil {
		return none, err
	}
	if spec.Trust != "" && !trusted.MatchString(spec.Trust) {
		return none, fmt.Errorf("on Oracle Cloud --trust-role takes the OCID of a group or a dynamic group, and %q is neither", spec.Trust)
	}
	iam, err := e.iam(ctx)
	if err != nil {
		return none, needsAdministrator(err)
	}
	if spec.Trust != "" {
		return none, needsAdministrator(e.trust(ctx, iam, spec, setup))
	}
	user, err := iam.ensureAccount(ctx, e.ciAccount(), e.ciStatements("group "+e.serviceGroup()), setup)
	var old []resource
	if user != nil && err == nil {
		old, err = iam.apiKeys(user.ID).held(ctx)
	}
	if err != nil {
		return none, needsAdministrator(err)
	}
	operation := sdk.Operation{Verb: sdk.VerbCreate, Kind: "API key", Name: e.serviceAccount()}
	if len(old) > 0 && !spec.Rotate {
		operation.Verb, operation.Note = sdk.VerbKeep, "--rotate-credentials replaces it"
		setup.Tell(operation)
		return none, nil
	} else if len(old) > 0 {
		operation.Verb, operation.Note = sdk.VerbUpdate, "the old one is revoked"
	}
	var made sdk.Credentials
	err = setup.Do(operation, func() (err error) {
		// The old keys go last if there is room, so that a failure leaves one that works.
		excess := max(0, len(old)+1-mostAPIKeys)
		if err := iam.apiKeys(user.ID).revoke(ctx, old[:excess]...); err != nil {
			return err
		}
		if made, err = e.newAPIKey(ctx, iam, user.ID); err != nil {
			return err
		}
		return iam.apiKeys(user.ID).revoke(ctx, old[excess:]...)
	})
	return made, err
}

// newAPIKey makes the pair here, so Oracle never sees the private half.
func (e *environment) newAPIKey(ctx context.Context, iam *iam, user string) (none sdk.Credentials, err error) {
	pair, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		return none, err
	}
	public, err := x509.MarshalPKIXPublicKey(&pair.PublicKey)
	if err != nil {
		return none, err
	}
	uploaded, err := oci.Call(ctx, iam.api.UploadApiKey, identity.UploadApiKeyRequest{
		UserId: &user, CreateApiKeyDetails: identity.CreateApiKeyDetails{Key: new(string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public})))},
	})
	if err != nil {
		return none, err
	}
	return sdk.Credentials{
		Env: map[string]string{
			oci.TenancyVariable: e.caller.Tenancy, oci.UserVariable: user, oci.FingerprintVariable: optional.Value(uploaded.Fingerprint),
			"OCI_REGION": e.region, "OCI_COMPARTMENT_ID": e.compartment,
		},
		SecretEnv: map[string]string{oci.KeyVariable: string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(pair)}))},
	}, nil
}

// trust gives the service account's rights to a group that exists.
func (e *environment) trust(ctx context.Context, iam *iam, spec sdk.ServiceAccountSpec, setup sdk.Setup) error {
	subject := map[string]string{"group": "group", "dynamicgroup": "dynamic-group"}[trusted.FindStringSubmatch(spec.Trust)[1]] + " id " + spec.Trust
	statements := e.ciStatements(subject)
	found, err := iam.findOwn(ctx, iam.policy(e.trustPolicy()))
	switch {
	case err != nil:
	case found == nil || len(found.lacks(statements)) < len(statements):
		err = iam.allow(ctx, e.trustPolicy(), statements, setup)
	case spec.Rotate:
		err = iam.rewrite(ctx, found, statements, setup)
	default:
		// The user stays too, since the group that was asked for has no way in.
		setup.Tell(sdk.Operation{Verb: sdk.VerbKeep, Kind: "policy", Name: found.Name, Note: "it trusts another group; --rotate-credentials replaces that"})
		return nil
	}
	if err != nil {
		return err
	}
	if !spec.RemoveUser {
		return nil
	}
	return iam.dropAccount(ctx, e.ciAccount(), setup)
}
