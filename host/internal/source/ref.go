package source

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/sdk"
)

// Resolve pins a tag, branch or revision. It returns sdk.ErrNotFound if there is none.
func (s *Source) Resolve(ctx context.Context, ref string) (sdk.Revision, error) {
	return s.revisions.Get(ref, func() (sdk.Revision, error) { return s.Pin(ctx, sdk.Ref{Any: ref}) })
}

// Revision is Resolve for the revision's ID alone.
func (s *Source) Revision(ctx context.Context, ref string) (string, error) {
	revision, err := s.Resolve(ctx, ref)
	return revision.ID, err
}

// Name resolves any kind of ref, and returns what the other calls, OpenTofu and Argo CD can call it.
func (s *Source) Name(ctx context.Context, ref sdk.Ref) (string, error) {
	revision, err := s.Pin(ctx, ref)
	if err != nil {
		return "", err
	}
	name := revision.ID
	if at := strings.LastIndex(revision.Label, "@"); at > 0 && ref.Commit == "" && ref.Digest == "" {
		// The bare name of a branch may mean a tag.
		if plain, err := s.Resolve(ctx, revision.Label[:at]); unlessNotFound(err) != nil {
			return "", err
		} else if plain.ID == revision.ID {
			name = revision.Label[:at]
		}
	}
	s.revisions.Set(name, revision)
	return name, nil
}

// Pin resolves any kind of ref, and remembers nothing but its warnings.
func (s *Source) Pin(ctx context.Context, ref sdk.Ref) (sdk.Revision, error) {
	revision, err := s.repo.Resolve(ctx, ref)
	if err != nil {
		return revision, s.failure(err)
	}
	return s.accept(revision)
}

func (s *Source) accept(revision sdk.Revision) (sdk.Revision, error) {
	// A plugin from before signatures would not even know that it was asked.
	if s.entry.Signature != nil && revision.Signer == "" {
		return revision, s.failure(errors.New("its plugin did not verify a signature; use a plugin that does, or remove verify_signature"))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.warnings = append(s.warnings, revision.Warnings...)
	return revision, nil
}

// Warnings returns those of all revisions that were resolved so far.
func (s *Source) Warnings() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Compact(slices.Sorted(slices.Values(s.warnings)))
}
