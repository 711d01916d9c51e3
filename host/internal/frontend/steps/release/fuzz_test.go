package release

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/config"
)

func FuzzTagsHaveOneOrder(f *testing.F) {
	f.Add("v1.10.0 1.2 v1.2.0 v1.2.0-rc.1 v1.2.0-rc.10 v1.2.0-rc.2 v1.2.0-1 v1.2.0+b v1 main")
	f.Fuzz(func(t *testing.T, text string) {
		tags := strings.Fields(text)
		names, all := Names(tags), versionsOf(tags)
		slices.Reverse(tags)
		if !slices.Equal(names, Names(tags)) {
			t.Fatalf("%v and %v are from the same tags", names, Names(tags))
		}
		for i, name := range names {
			for _, earlier := range names[:i] {
				if !(Pin{Version: name}).After(Pin{Version: earlier}) || (Pin{Version: earlier}).After(Pin{Version: name}) {
					t.Fatalf("%s is not after %s", name, earlier)
				}
			}
			if all.find(name) != i {
				t.Fatalf("%s is not found in %v", name, names)
			}
		}
	})
}

// FuzzAnInterruptedWalk has two sources with skipped releases and prereleases,
// and stops the update at random, in the middle of a release too.
func FuzzAnInterruptedWalk(f *testing.F) {
	for seed := range uint64(100) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		shelves, uses, want := randomWalk(rand.New(rand.NewPCG(seed, 0)))
		random, got := rand.New(rand.NewPCG(seed, 1)), make([][]string, len(uses))
		for interrupted := true; interrupted; {
			interrupted = false
			cfg, s, err := schedule(shelves, uses)
			if err != nil {
				t.Fatal(err)
			}
			ahead, err := s.Ahead(everyStep, "")
			if err != nil {
				t.Fatal(err)
			}
			for _, r := range ahead {
				for i, step := range cfg.Steps {
					u, version := &uses[i], r.Modules[step.Modules[0]].Version
					switch {
					case interrupted:
						u.Unfinished = version
					case random.IntN(8) == 0:
						u.Attempted, u.Unfinished, interrupted = version, version, true
					case version != u.Applied:
						got[i] = append(got[i], version)
						fallthrough
					default:
						u.Position = Position{Applied: version}
					}
				}
				if interrupted {
					break
				}
			}
		}
		for i := range uses {
			if !slices.Equal(got[i], want[i]) {
				t.Errorf("module %d went through %v, want %v", i, got[i], want[i])
			}
		}
	})
}

// randomWalk returns modules of two sources, and the releases that lie ahead of each.
func randomWalk(random *rand.Rand) (shelves []*shelf, uses []use, ahead [][]string) {
	const releases = 10
	name := func(major, minor int) string { return fmt.Sprintf("v%d.%d.0", major, minor) }
	for major := range 2 {
		s := &shelf{entry: config.Source{URL: text(fmt.Sprint("https://git.test/", major))}}
		skipped := map[int]bool{}
		for minor := range releases {
			s.tags = append(s.tags, name(major, minor), name(major, minor)+"-rc.1")
			skipped[minor] = minor > 0 && random.IntN(5) == 0
			if skipped[minor] {
				s.entry.SkipVersions = append(s.entry.SkipVersions, text(name(major, minor)))
			}
		}
		for range 1 + random.IntN(3) {
			from := random.IntN(releases)
			to := from + random.IntN(releases-from)
			var stops []string
			for minor := from + 1; minor <= to; minor++ {
				if !skipped[minor] {
					stops = append(stops, name(major, minor))
				}
			}
			s.entry.Include = append(s.entry.Include, string(rune('a'+len(uses))))
			uses, ahead = append(uses, use{name(major, to), Position{Applied: name(major, from)}}), append(ahead, stops)
		}
		shelves = append(shelves, s)
	}
	return shelves, uses, ahead
}
