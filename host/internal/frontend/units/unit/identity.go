package unit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/hclfile"
	"github.com/terrace-iac/terrace/host/internal/base/identity"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/host/internal/frontend/units/project"
)

// copyOf describes the project on this machine, as the owner of one environment's bucket.
func copyOf(p *project.Project, doc *project.Environment) identity.Copy {
	return identity.Copy{
		Name: doc.Project, Root: p.Root, Worktree: p.Worktree,
		Content:    func() string { return contentOf(p, doc) },
		HoldsRival: func(dir string) bool { return holdsRival(p, doc, dir) },
	}
}

// contentOf hashes what an environment's units are called, where they come from, and their root modules on disk.
func contentOf(p *project.Project, doc *project.Environment) string {
	hash := sha256.New()
	for _, u := range doc.Units {
		fmt.Fprintf(hash, "%q %q\n", u.Name, u.Source.URL)
		// A path in the worktree changes when the project moves.
		if !inWorktree(u.Source) {
			fmt.Fprintf(hash, "%q\n", u.Source.Path.Value)
			continue
		}
		dir := filepath.Join(p.Worktree, u.Source.Path.Value)
		entries, _ := os.ReadDir(dir) // The unit's own check reports a folder that cannot be read.
		for _, entry := range entries {
			if hclfile.IsLoaded(entry.Name()) {
				code, _ := value.ReadFile(filepath.Join(dir, entry.Name()))
				fmt.Fprintf(hash, "%q %q\n", entry.Name(), code)
			}
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:16])
}

func holdsRival(p *project.Project, doc *project.Environment, dir string) bool {
	if !filepath.IsLocal(dir) {
		return false
	}
	other, _ := project.Load(filepath.Join(p.Worktree, dir))
	return other != nil && other.Root != p.Root && slices.ContainsFunc(other.Environments, func(e *project.Environment) bool {
		return e.Config.Prefix == doc.Config.Prefix
	})
}

// Recognises says whether any unit is, as it stands, one that the records show as applied or waiting.
func (s *Set) Recognises(ctx context.Context) bool {
	return slices.ContainsFunc(s.Units, func(u *project.Unit) bool {
		record := s.records.Step(u.Name)
		if record.Latest() == nil {
			return false
		}
		rendered, err := s.Render(ctx, u)
		return err == nil && (record.Latest().ContentKey == rendered.Key || record.Waiting != nil && record.Waiting.ContentKey == rendered.Key)
	})
}
