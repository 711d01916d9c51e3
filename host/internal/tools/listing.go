package tools

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/sdk"
)

// Listing is builds as commands report them, with who uses them.
type Listing struct {
	// Default is null if there is none.
	Default *Name    `json:"default"`
	Tools   []Listed `json:"tools"`
	// FollowDefault and UsePath are about the whole environment.
	FollowDefault Users `json:"follow_default"`
	UsePath       Users `json:"use_path"`
}

// Listed is one build.
type Listed struct {
	Name     Name     `json:"name"`
	Kind     Kind     `json:"kind"`
	Version  string   `json:"version"`
	Platform string   `json:"platform"`
	Status   Status   `json:"status"`
	Error    string   `json:"error,omitempty"`
	Default  bool     `json:"default"`
	Actions  []Action `json:"actions"`
	UsedBy   Users    `json:"used_by"`

	AddedBy  string    `json:"added_by"`
	AddedAt  time.Time `json:"added_at"`
	SHA256   string    `json:"sha256,omitempty"`
	Size     int64     `json:"size,omitempty"`
	Origin   string    `json:"origin,omitempty"`
	SignedBy string    `json:"signed_by,omitempty"`
	// Downloads is filled in only by Show.
	Downloads []Log `json:"downloads,omitempty"`
}

// Log is that of one download.
type Log struct {
	ID   string `json:"id"`
	Text string `json:"log"`
}

// List reports all builds.
func (s *Store) List(ctx context.Context) (Listing, error) {
	listing, _, err := s.list(ctx, Selector{})
	return listing, err
}

func (s *Store) list(ctx context.Context, selector Selector) (Listing, []*Build, error) {
	catalog, err := Read(ctx, s.Storage)
	if err != nil {
		return Listing{}, nil, err
	}
	builds := catalog.Builds
	if selector != (Selector{}) {
		if builds, err = catalog.selected(selector, s.Target); err != nil {
			return Listing{}, nil, err
		}
	}
	claims, err := s.Claims(ctx)
	usage := catalog.Usage(claims)
	listing := Listing{Tools: []Listed{}, FollowDefault: usage.Following, UsePath: usage.OnPath}
	if catalog.Default != (Name{}) {
		listing.Default = &catalog.Default
	}
	for _, b := range builds {
		listing.Tools = append(listing.Tools, Listed{
			Name: b.Name, Kind: b.Name.Kind, Version: b.Name.Version, Platform: b.Platform, Status: b.Status, Error: b.Error,
			Default: b.Name == catalog.Default, Actions: b.Status.Actions(), UsedBy: usage.Of(b.Name), AddedBy: b.AddedBy, AddedAt: b.AddedAt,
			SHA256: b.Archive.SHA256, Size: b.Archive.Size, Origin: b.Archive.Origin, SignedBy: b.Archive.SignedBy,
		})
	}
	return listing, builds, err
}

// Show reports the builds of one tool, with the logs of their downloads.
func (s *Store) Show(ctx context.Context, selector Selector) (Listing, error) {
	listing, builds, err := s.list(ctx, selector)
	if err != nil {
		return listing, err
	}
	for i, build := range builds {
		for _, id := range build.Downloads {
			var text strings.Builder
			// One that died while it was queued has none.
			if err := s.Storage.Log(id).Download(ctx, &text); err != nil && !errors.Is(err, sdk.ErrNotFound) {
				return listing, err
			}
			listing.Tools[i].Downloads = append(listing.Tools[i].Downloads, Log{id, text.String()})
		}
	}
	return listing, nil
}
