package environment

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/identity"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/internal/words"
	"github.com/terrace-iac/terrace/sdk"
)

// wholePrefix is the prefix as the user means it. cfg is the config on disk, or nil.
func wholePrefix(options Options, cfg *config.Config) string {
	switch {
	case cfg == nil || options.Stored && options.Prefix != "":
		return strings.ToLower(options.Prefix)
	case config.CutsTo(cfg.WrittenPrefix, cfg.WholePrefix):
		// Given the cut prefix, a config still says which environment it describes.
		return cfg.WrittenPrefix
	}
	return cfg.WholePrefix
}

// Owner returns whose the bucket is. One with no record of that belongs to its stored config, if that has a prefix for this bucket.
func (e *Environment) Owner(ctx context.Context) (ledger.Owner, error) {
	owner, err := e.Ledger.Owner(ctx)
	if err != nil {
		return owner, err
	}
	if owner.Prefix != "" || e.Units() != nil {
		return owner, nil
	}
	tree, err := e.Ledger.Config(ctx)
	if err != nil {
		return owner, ignoring(err, sdk.ErrNotFound)
	}
	// Mistakes do not hide the prefix.
	if stored, _ := config.Parse(tree, e.Prefix); stored != nil && config.CutsTo(stored.WrittenPrefix, e.Prefix) {
		owner.Prefix = stored.WrittenPrefix
	}
	return owner, nil
}

// CheckOwner refuses a bucket that belongs to another prefix or another project.
func (e *Environment) CheckOwner(ctx context.Context) error {
	if e.Identity.BucketMissing || e.wholePrefix == e.Prefix && e.Units() == nil {
		return nil
	}
	_, err := e.checkedOwner(ctx)
	return err
}

// checkedOwner returns the owner as it is once this command has joined it.
func (e *Environment) checkedOwner(ctx context.Context) (ledger.Owner, error) {
	owner, err := e.Owner(ctx)
	if err != nil {
		return owner, err
	}
	// Jobs and suggested commands give the cut prefix, so that is always accepted.
	if owner.Prefix != "" && e.wholePrefix != e.Prefix && e.wholePrefix != owner.Prefix {
		return owner, diag.Errorf(diag.Pos{},
			fmt.Sprintf("choose a prefix whose first %d characters are its own. If %s was renamed to %s, say so with `terrace adopt %s`", len(e.Prefix), owner.Prefix, e.wholePrefix, e.adoptFlags()),
			"%s belongs to the environment %s, not to %s: both prefixes are cut to %s", e.Identity.Bucket, owner.Prefix, e.wholePrefix, e.Prefix)
	}
	mine := e.AsOwner(ctx)
	owner.Prefix = cmp.Or(owner.Prefix, mine.Prefix)
	if mine.Project == nil || owner.Project == nil {
		owner.Project = cmp.Or(owner.Project, mine.Project)
		return owner, nil
	}
	switch e.Units().Copy.Match(ctx, *mine.Project, *owner.Project) {
	case identity.Yes:
		owner.Project = new(owner.Project.With(*mine.Project))
	case identity.Likely:
		e.OwnerDoubt = fmt.Sprintf("the bucket belongs to %s, and this repository has its history but another address; if it was renamed, say so with `terrace adopt %s`",
			owner.Project, e.adoptFlags())
	default:
		return owner, diag.Errorf(diag.Pos{},
			fmt.Sprintf("give this Environment another prefix. If this is that same project, say so with `terrace adopt %s`, and give the Environment a project name so that every copy is known", e.adoptFlags()),
			"%s belongs to %s, and nothing shows that this is the same one", e.Identity.Bucket, owner.Project)
	}
	return owner, nil
}

func (e *Environment) adoptFlags() string {
	if units := e.Units(); units != nil {
		return "-e " + words.Shell(units.Name)
	}
	return "--prefix " + e.wholePrefix + " --cloud " + e.Cloud
}

// AsOwner describes this command's environment. It has no prefix where the cut one may stand for a longer.
func (e *Environment) AsOwner(ctx context.Context) (owner ledger.Owner) {
	if e.wholePrefix != e.Prefix || e.Config != nil && e.stored == nil {
		owner.Prefix = e.wholePrefix
	}
	if units := e.Units(); units != nil {
		owner.Project = new(units.Copy.Describe(ctx))
	}
	return owner
}

// Claim checks the owner again under the lease, and records it. A bucket that no other could share needs no record.
func (e *Environment) Claim(ctx context.Context, writer *ledger.Writer) error {
	if !config.MayBeShared(e.Prefix) && e.Units() == nil {
		return nil
	}
	recorded, err := writer.Owner(ctx)
	if err != nil {
		return err
	}
	owner, err := e.checkedOwner(ctx)
	if err != nil {
		return err
	}
	if reflect.DeepEqual(owner, recorded) {
		return nil
	}
	return writer.SaveOwner(ctx, owner)
}

// HoldsUnownedUnits is true for units that were applied before buckets had owners. They may be another project's.
func (e *Environment) HoldsUnownedUnits(ctx context.Context, records *ledger.Records) (bool, error) {
	if e.Units() == nil || !slices.ContainsFunc(records.Names(), records.Deployed) {
		return false, nil
	}
	owner, err := e.Ledger.Owner(ctx)
	return owner.Project == nil, err
}
