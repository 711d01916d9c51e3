package stack

import (
	"context"
	"slices"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/frontend/steps/release"
)

// move is modules of one source going from one ref to another.
type move struct {
	source   int
	from, to string
}

// moves returns the folders that a release needs anew, judging by the last one read.
func (s *Stack) moves(r release.Release) map[move][]string {
	dirs := map[move][]string{}
	for _, step := range s.latest {
		for _, module := range step.Modules {
			if next, placed := r.Modules[module.Config]; placed && next.Source >= 0 && next.Source == module.Pin.Source && next != module.Pin {
				m := move{next.Source, module.Pin.Ref, next.Ref}
				dirs[m] = append(dirs[m], module.dir)
			}
		}
	}
	return dirs
}

// prefetch spares a release the calls for each of its modules.
func (s *Stack) prefetch(ctx context.Context, moves map[move][]string) {
	for m, dirs := range moves {
		s.sources[m.source].Prefetch(ctx, m.to, m.from, slices.Compact(slices.Sorted(slices.Values(dirs))))
	}
}

// LookAhead asks the sources about releases in the background, while earlier ones are read.
func (s *Stack) LookAhead(ctx context.Context, releases []release.Release) (wait func()) {
	var group sync.WaitGroup
	for _, r := range releases {
		moves := s.moves(r)
		group.Go(func() { s.prefetch(ctx, moves) })
	}
	return group.Wait
}

// Warnings returns all that the sources have had to say. At returns only those so far.
func (s *Stack) Warnings() (diags diag.List) {
	for _, opened := range s.sources {
		diags = append(diags, warningsOf(opened)...)
	}
	return diags
}
