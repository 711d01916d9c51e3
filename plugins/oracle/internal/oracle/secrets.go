package oracle

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/secrets"
	"github.com/oracle/oci-go-sdk/v65/vault"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// largestSecret comes to the service's 25 KB in base64.
	largestSecret = 19_200
	longestName   = 255
	// keptVersions stays well below the 30 that a secret may have.
	keptVersions = 20
)

var unfitInName = regexp.MustCompile(`[^A-Za-z0-9_.-]`)

// secretName is the Infralib agent's mapping.
func secretName(name string) string {
	return unfitInName.ReplaceAllString(strings.TrimLeft(name, "/"), "-")
}

// findSecret asks the list, since a missing value and a denied one get the same answer.
func (e *environment) findSecret(ctx context.Context, name string) (*resource, error) {
	vaultID, err := e.vaultInUse(ctx)
	if vaultID == "" {
		return nil, err
	}
	named := e.secrets(vaultID, secretName(name))
	all, err := named.list(ctx)
	i := slices.IndexFunc(all, func(found resource) bool { return found.Name == secretName(name) })
	if i < 0 {
		return nil, err
	}
	if all[i].changing() && !all[i].isBeingDeleted() {
		all[i], err = named.settled(ctx, all[i].ID)
	}
	return &all[i], err
}

func (e *environment) secretValue(ctx context.Context, id string) (string, error) {
	bundle, err := oci.Call(ctx, e.api.Bundles.GetSecretBundle, secrets.GetSecretBundleRequest{SecretId: &id})
	if err != nil {
		return "", err
	}
	content, ok := bundle.SecretBundleContent.(secrets.Base64SecretBundleContentDetails)
	if !ok {
		return "", fmt.Errorf("the secret %s has no content in base64", id)
	}
	value, err := base64.StdEncoding.DecodeString(optional.Value(content.Content))
	return string(value), err
}

func secretContent(value string) vault.SecretContentDetails {
	return vault.Base64SecretContentDetails{Content: new(base64.StdEncoding.EncodeToString([]byte(value)))}
}

func (e *environment) Secret(ctx context.Context, name string) (string, error) {
	found, err := e.findSecret(ctx, name)
	if err != nil {
		return "", err
	}
	if found == nil || found.isBeingDeleted() {
		return "", fmt.Errorf("the secret %s: %w", secretName(name), sdk.ErrNotFound)
	}
	return e.secretValue(ctx, found.ID)
}

func (e *environment) SetSecret(ctx context.Context, name, value string) error {
	if mapped := secretName(name); mapped == "" || len(mapped) > longestName {
		return sdk.Problems{{Message: fmt.Sprintf("a name in the vault has 1 to %d characters", longestName)}}
	}
	if value == "" || len(value) > largestSecret {
		return sdk.Problems{{Message: fmt.Sprintf("the vault holds values of 1 to %d bytes, and that of %s has %d", largestSecret, name, len(value))}}
	}
	// A conflict is another host's write, which the next round finds.
	return settle.Retry(ctx, oci.Busy, func() error {
		found, err := e.findSecret(ctx, name)
		if err != nil {
			return err
		}
		if found == nil {
			return e.createSecret(ctx, secretName(name), value)
		}
		return e.updateSecret(ctx, found, value)
	})
}

func (e *environment) createSecret(ctx context.Context, name, value string) error {
	ring, err := e.ensureKeyring(ctx, sdk.Setup{})
	if err != nil {
		return err
	}
	made, err := oci.Call(ctx, e.api.Secrets.CreateSecret, vault.CreateSecretRequest{CreateSecretDetails: vault.CreateSecretDetails{
		CompartmentId: &e.compartment, SecretName: &name, FreeformTags: e.tags(), VaultId: &ring.vault, KeyId: &ring.key, SecretContent: secretContent(value),
	}})
	if err != nil {
		return err
	}
	return e.awaitActive(ctx, optional.Value(made.Id))
}

func (e *environment) updateSecret(ctx context.Context, found *resource, value string) error {
	if found.isBeingDeleted() {
		if _, err := restore(ctx, e.secrets("", ""), found.ID); err != nil {
			return err
		}
	}
	stored, err := e.secretValue(ctx, found.ID)
	if err != nil {
		return err
	}
	if stored == value {
		return nil
	}
	if err := e.pruneVersions(ctx, found.ID); err != nil {
		return err
	}
	request := vault.UpdateSecretRequest{SecretId: &found.ID, UpdateSecretDetails: vault.UpdateSecretDetails{SecretContent: secretContent(value)}}
	if err := whenFree(ctx, e.api.Secrets.UpdateSecret, request); err != nil {
		return err
	}
	return e.awaitActive(ctx, found.ID)
}

func (e *environment) awaitActive(ctx context.Context, secret string) error {
	written, err := e.secrets("", "").settled(ctx, secret)
	if err == nil && written.State != active {
		err = fmt.Errorf("the secret %s is %s after the write", written.Name, written.State)
	}
	return err
}

func (e *environment) pruneVersions(ctx context.Context, secret string) error {
	versions, err := oci.Pages(func(page *string) ([]vault.SecretVersionSummary, *string, error) {
		listed, err := oci.Call(ctx, e.api.Secrets.ListSecretVersions, vault.ListSecretVersionsRequest{SecretId: &secret, Page: page})
		return listed.Items, listed.OpcNextPage, err
	})
	versions = slices.DeleteFunc(versions, func(v vault.SecretVersionSummary) bool { return v.TimeOfDeletion != nil })
	slices.SortFunc(versions, func(a, b vault.SecretVersionSummary) int {
		return cmp.Compare(optional.Value(a.VersionNumber), optional.Value(b.VersionNumber))
	})
	for _, old := range versions[:max(0, len(versions)+1-keptVersions)] {
		if slices.Contains(old.Stages, vault.SecretVersionSummaryStagesDeprecated) {
			err = errors.Join(err, whenFree(ctx, e.api.Secrets.ScheduleSecretVersionDeletion, vault.ScheduleSecretVersionDeletionRequest{
				SecretId: &secret, SecretVersionNumber: old.VersionNumber,
				ScheduleSecretVersionDeletionDetails: vault.ScheduleSecretVersionDeletionDetails{TimeOfDeletion: deletionIn(1)},
			}))
		}
	}
	return err
}

func (e *environment) DeleteSecret(ctx context.Context, name string) error {
	return settle.Retry(ctx, oci.Busy, func() error {
		found, err := e.findSecret(ctx, name)
		if err != nil {
			return err
		}
		if found == nil || found.isBeingDeleted() {
			return nil
		}
		return oci.Do(ctx, e.api.Secrets.ScheduleSecretDeletion, vault.ScheduleSecretDeletionRequest{
			SecretId: &found.ID, ScheduleSecretDeletionDetails: vault.ScheduleSecretDeletionDetails{TimeOfDeletion: deletionIn(2)},
		})
	})
}
