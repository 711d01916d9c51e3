package oracle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/oracle/oci-go-sdk/v65/identity"

	"github.com/terrace-iac/terrace/plugins/internal/optional"
	"github.com/terrace-iac/terrace/plugins/internal/settle"
	"github.com/terrace-iac/terrace/plugins/oracle/internal/oci"
	"github.com/terrace-iac/terrace/sdk"
)

// iam is the tenancy's root in its home region, which alone takes writes and shows them at once.
type iam struct {
	env *environment
	api identity.IdentityClient
}

func (e *environment) iam(ctx context.Context) (*iam, error) {
	if e.home.Load() == nil {
		listed, err := oci.Call(ctx, e.api.Identity.ListRegionSubscriptions, identity.ListRegionSubscriptionsRequest{TenancyId: &e.caller.Tenancy})
		if err != nil {
			return nil, err
		}
		i := slices.IndexFunc(listed.Items, func(region identity.RegionSubscription) bool { return optional.Value(region.IsHomeRegion) })
		if i < 0 {
			return nil, errors.New("the tenancy names no home region")
		}
		e.home.Store(listed.Items[i].RegionName)
	}
	api, err := e.api.IdentityIn(*e.home.Load())
	return &iam{e, api}, err
}

func needsAdministrator(err error) error {
	if denied(err) {
		return fmt.Errorf("%w\nThis takes an administrator of the tenancy, who sets an environment up with `terrace bootstrap --start=false`", err)
	}
	return err
}

var errTaken = errors.New("names in IAM span the tenancy, so choose another prefix")

func (i *iam) find(ctx context.Context, in entity) (*resource, error) {
	found, err := in.find(ctx, in.name)
	if err != nil {
		return nil, err
	}
	if found == nil || found.isBeingDeleted() {
		return nil, nil
	}
	return found, nil
}

// findOwn refuses what an environment of the same prefix made in another region or compartment.
func (i *iam) findOwn(ctx context.Context, in entity) (*resource, error) {
	found, err := i.find(ctx, in)
	if found == nil {
		return nil, err
	}
	switch owner := found.Tags[environmentTag]; {
	case owner == i.env.environmentID(), owner == "" && !i.env.isInfralibs(in.name):
		return found, nil
	case owner != "":
		return nil, fmt.Errorf("the %s %s belongs to the environment %q: %w", in.kind, in.name, owner, errTaken)
	}
	if here, err := i.livesHere(ctx); err != nil {
		return nil, err
	} else if !here {
		return nil, fmt.Errorf("the %s %s exists, but its environment is not in this region and compartment: %w", in.kind, in.name, errTaken)
	}
	return found, nil
}

// livesHere places what the Infralib agent made, which has no tag that says where it belongs.
func (i *iam) livesHere(ctx context.Context) (bool, error) {
	e := i.env
	if e.bucketSeen.Load() {
		return true, nil
	}
	found, err := e.findBucket(ctx)
	if err != nil {
		return found != nil, err
	}
	if found != nil {
		return found != nil, nil
	}
	// The key's policy comes before the bucket, and outlasts it.
	policy, err := i.find(ctx, i.policy(e.keyPolicy()))
	return policy != nil && slices.ContainsFunc(policy.Statements, func(statement string) bool {
		statement = strings.ToLower(statement) + " "
		return strings.Contains(statement, " objectstorage-"+e.region+" ") && strings.Contains(statement, " "+e.location()+" ")
	}), err
}

// ensure returns what exists under the name, and nil only for a dry run.
func (i *iam) ensure(ctx context.Context, in entity, setup sdk.Setup) (*resource, error) {
	found, err := i.findOwn(ctx, in)
	if err != nil {
		return found, err
	}
	if found != nil {
		return found, nil
	}
	err = setup.Do(sdk.Operation{Verb: sdk.VerbCreate, Kind: in.kind, Name: in.name}, func() error {
		// A conflict is another host's, whose result the next round finds.
		return settle.Retry(ctx, oci.Busy, func() error {
			found, err = i.findOwn(ctx, in)
			if err != nil {
				return err
			}
			if found != nil {
				return nil
			}
			id, err := in.create(ctx, in.name, nil)
			if err != nil {
				return err
			}
			made, err := in.settled(ctx, optional.Value(id))
			found = &made
			return err
		})
	})
	return found, err
}

// allow adds the statements that a policy lacks, and keeps its others.
func (i *iam) allow(ctx context.Context, name string, statements []string, setup sdk.Setup) error {
	found, err := i.ensure(ctx, i.policy(name, statements...), setup)
	if err != nil {
		return err
	}
	if found == nil {
		return nil
	}
	if missing := found.lacks(statements); len(missing) > 0 {
		return i.rewrite(ctx, found, append(found.Statements, missing...), setup)
	}
	return nil
}

// lacks is about a policy.
func (r resource) lacks(statements []string) []string {
	return slices.DeleteFunc(slices.Clone(statements), func(statement string) bool {
		return slices.ContainsFunc(r.Statements, func(has string) bool { return strings.EqualFold(has, statement) })
	})
}

func (i *iam) rewrite(ctx context.Context, policy *resource, statements []string, setup sdk.Setup) error {
	return setup.Do(sdk.Operation{Verb: sdk.VerbUpdate, Kind: "policy", Name: policy.Name}, func() error {
		return whenFree(ctx, i.api.UpdatePolicy, identity.UpdatePolicyRequest{PolicyId: &policy.ID, UpdatePolicyDetails: identity.UpdatePolicyDetails{Statements: statements}})
	})
}

// drop leaves what is another environment's.
func (i *iam) drop(ctx context.Context, from entity, setup sdk.Setup) error {
	found, err := i.findOwn(ctx, from)
	if errors.Is(err, errTaken) {
		setup.Tell(sdk.Operation{Verb: sdk.VerbKeep, Kind: from.kind, Name: from.name, Note: "it belongs to another region or compartment"})
		return nil
	}
	if err != nil {
		return err
	}
	if found == nil {
		return nil
	}
	if from.kind == userKind && !setup.DryRun {
		if err := i.stripUser(ctx, found.ID); err != nil {
			return err
		}
	}
	return from.remove(ctx, *found, setup)
}
