package tools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/sdk"
)

// Storage is the tools' folder in the bucket. A save fails with sdk.ErrConflict
// unless the record is still at the version given, which is empty for none.
type Storage interface {
	Catalog(ctx context.Context) (catalog Catalog, version string, err error)
	SaveCatalog(ctx context.Context, catalog Catalog, version string) error
	Keyring(ctx context.Context, kind Kind) (ring Keyring, version string, err error)
	SaveKeyring(ctx context.Context, kind Kind, ring Keyring, version string) error
	// NewID names a download.
	NewID() string
	Archive(download string) Blob
	Log(download string) Blob
	// Note adds to the environment's history.
	Note(ctx context.Context, change Change) error
}

// Blob is an object in that folder.
type Blob interface {
	Download(ctx context.Context, to io.Writer) error
	Upload(ctx context.Context, from io.Reader) error
	Delete(ctx context.Context) error
}

// Change is something that was done to the tools.
type Change struct {
	Action            Action
	By, Detail, Error string
}

// Store changes an environment's tools. It needs no lease.
type Store struct {
	Storage Storage
	Site    Site
	Target  Target
	// By is who makes the changes.
	By string
	// Prepare creates the bucket if it is missing.
	Prepare func(context.Context) error
	// Claims lists what the steps and units want.
	Claims func(context.Context) ([]Claim, error)
	// TempFile returns a path that the caller removes.
	TempFile func() (string, error)
	// Progress is told what a download's log is told.
	Progress io.Writer
}

var errUnchanged = errors.New("unchanged")

func isConflict(err error) bool { return errors.Is(err, sdk.ErrConflict) }

// update stores an edit of the catalog, and starts over if someone else wrote first.
func (s *Store) update(ctx context.Context, edit func(*Catalog) error) error {
	for ctx.Err() == nil {
		catalog, version, err := read(ctx, s.Storage)
		if err == nil {
			err = edit(catalog)
		}
		if err != nil {
			return err
		}
		// An interrupt must not leave it unknown whether the change was made.
		if err := s.Storage.SaveCatalog(context.WithoutCancel(ctx), *catalog, version); !isConflict(err) {
			return s.explain(err)
		}
	}
	return context.Cause(ctx)
}

func (s *Store) explain(err error) error {
	if errors.Is(err, sdk.ErrDenied) {
		return fmt.Errorf("%w\nChanging tools takes write access to %s in the bucket, which the service account lacks. Use an administrator's credentials", err, sdk.ToolFolder)
	}
	return err
}

func (s *Store) note(ctx context.Context, change Change) error {
	change.By = s.By
	if err := s.Storage.Note(ctx, change); err != nil {
		return fmt.Errorf("the change was made, but is not in the history: %w", err)
	}
	return nil
}

// act carries out an action on those selected builds whose status allows it,
// and is refused if there are none.
func (s *Store) act(ctx context.Context, action Action, selector Selector, edit func(*Catalog, []*Build) error) (builds []*Build, err error) {
	err = s.update(ctx, func(c *Catalog) error {
		selected, err := c.selected(selector, s.Target)
		if err != nil {
			return err
		}
		builds = slices.DeleteFunc(slices.Clone(selected), func(b *Build) bool { return !b.Status.allows(action) })
		if len(builds) == 0 {
			return s.Target.refuse(selected[0], action)
		}
		return edit(c, builds)
	})
	if err != nil {
		return nil, err
	}
	return builds, s.note(ctx, Change{Action: action, Detail: fmt.Sprintf("%s for %s", selector.Name, platformsOf(builds))})
}

// SetDefault replaces the default.
func (s *Store) SetDefault(ctx context.Context, name Name) error {
	_, err := s.act(ctx, SetDefault, Selector{Name: name}, func(c *Catalog, _ []*Build) error {
		if c.Default == name {
			return errUnchanged
		}
		c.Default = name
		return nil
	})
	return unlessUnchanged(err)
}

// ClearDefault leaves the environment without a default.
func (s *Store) ClearDefault(ctx context.Context) error {
	var former Name
	err := s.update(ctx, func(c *Catalog) error {
		former, c.Default = c.Default, (Name{})
		if former == c.Default {
			return errUnchanged
		}
		return nil
	})
	if err != nil {
		return unlessUnchanged(err)
	}
	return s.note(ctx, Change{Action: SetDefault, Detail: "cleared; it was " + former.String()})
}

func unlessUnchanged(err error) error {
	if errors.Is(err, errUnchanged) {
		return nil
	}
	return err
}

// dispensable is true of failed builds of a tool that has a sound one, such as one for a mistaken platform.
func (c *Catalog) dispensable(builds []*Build) bool {
	all := c.matching(Selector{Name: builds[0].Name})
	return !slices.ContainsFunc(builds, (*Build).stored) && slices.ContainsFunc(all, (*Build).stored)
}

func (s *Store) spareDefault(c *Catalog, builds []*Build, action Action) error {
	if builds[0].Name != c.Default || c.dispensable(builds) {
		return nil
	}
	return diag.Errorf(diag.Pos{}, "choose another default first, or none with "+s.Target.command("default", "--clear"),
		"%s cannot be %s: it is the default", c.Default, participles[action])
}

// Disable keeps builds from being newly chosen.
func (s *Store) Disable(ctx context.Context, selector Selector) error {
	_, err := s.act(ctx, Disable, selector, func(c *Catalog, builds []*Build) error {
		for _, build := range builds {
			build.Status, build.Downloader = Disabled, Downloader{}
		}
		return s.spareDefault(c, builds, Disable)
	})
	return err
}

// Enable gives builds the status that they had before.
func (s *Store) Enable(ctx context.Context, selector Selector) error {
	_, err := s.act(ctx, Enable, selector, func(_ *Catalog, builds []*Build) error {
		for _, build := range builds {
			build.Status = Failed
			if build.stored() {
				build.Status = Ready
			}
		}
		return nil
	})
	return err
}

// Delete removes builds with their archives. Their logs stay.
func (s *Store) Delete(ctx context.Context, selector Selector) error {
	builds, err := s.act(ctx, Delete, selector, func(c *Catalog, builds []*Build) error {
		if err := s.spareDefault(c, builds, Delete); err != nil {
			return err
		}
		if err := s.spareUsers(ctx, c, builds); err != nil {
			return err
		}
		c.Builds = slices.DeleteFunc(c.Builds, func(b *Build) bool { return slices.Contains(builds, b) })
		return nil
	})
	for _, build := range builds {
		// One that died may have left an archive too.
		for _, download := range build.Downloads {
			err = errors.Join(err, s.Storage.Archive(download).Delete(context.WithoutCancel(ctx)))
		}
	}
	return err
}

func (s *Store) spareUsers(ctx context.Context, c *Catalog, builds []*Build) error {
	if c.dispensable(builds) {
		return nil
	}
	claims, err := s.Claims(ctx)
	if err != nil {
		return err
	}
	if using := c.Usage(claims).Of(builds[0].Name); len(using) > 0 {
		return diag.Errorf(diag.Pos{}, "give them another tool, and run them once with it", "%s cannot be deleted: it is used by %s", builds[0].Name, using)
	}
	return nil
}
