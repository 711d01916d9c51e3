package release

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	goversion "github.com/hashicorp/go-version"

	"github.com/terrace-iac/terrace/host/internal/model/approval"
)

// A tag needs two numbers, so that a floating "v1" or a short commit is no release.
var versionPattern = regexp.MustCompile(`^v?\d+\.\d+(\.\d+)?(-[0-9A-Za-z.-]+)?(\+[0-9A-Za-z.-]+)?$`)

// leadingZeros go, because the library puts each of rc.0 and rc.00 before the other.
var leadingZeros = regexp.MustCompile(`([-.])0+(\d+)\b`)

func parse(text string) *goversion.Version {
	if !versionPattern.MatchString(text) {
		return nil
	}
	parsed, err := goversion.NewVersion(leadingZeros.ReplaceAllString(text, "$1$2"))
	if err != nil {
		return nil
	}
	return parsed
}

// version is a tag that names a release.
type version struct {
	*goversion.Version
	tag string
}

// name is how configs and records write the version.
func (v version) name() string { return "v" + strings.TrimPrefix(v.tag, "v") }

// versions is a source's releases, from the oldest. The rest of the package
// stands for a release by its index.
type versions []version

const none = -1

func versionsOf(tags []string) versions {
	var all versions
	for _, tag := range tags {
		if parsed := parse(tag); parsed != nil {
			all = append(all, version{parsed, tag})
		}
	}
	// Of v1.2.0, 1.2.0 and v1.2, the most explicit one is kept.
	slices.SortFunc(all, func(a, b version) int {
		return cmp.Or(a.Compare(b.Version), cmp.Compare(len(b.tag), len(a.tag)), cmp.Compare(a.tag, b.tag))
	})
	return slices.CompactFunc(all, func(a, b version) bool { return a.Equal(b.Version) })
}

// Names returns the releases among some tags, from the oldest.
func Names(tags []string) (names []string) {
	for _, v := range versionsOf(tags) {
		names = append(names, v.name())
	}
	return names
}

func (vs versions) find(text string) int {
	if parsed := parse(text); parsed != nil {
		if i, found := vs.search(parsed); found {
			return i
		}
	}
	return none
}

func (vs versions) search(wanted *goversion.Version) (int, bool) {
	return slices.BinarySearchFunc(vs, wanted, func(v version, wanted *goversion.Version) int { return v.Compare(wanted) })
}

// around names the releases next to a version that does not exist.
func (vs versions) around(text string) string {
	at := len(vs)
	if parsed := parse(text); parsed != nil {
		at, _ = vs.search(parsed)
	}
	var names []string
	for _, v := range vs[max(at-2, 0):min(at+2, len(vs))] {
		names = append(names, v.name())
	}
	if len(names) == 0 {
		return "it has no releases"
	}
	return "the nearest are " + strings.Join(names, ", ")
}

// BumpBetween sizes a module's move. A module that was never applied has not moved.
func BumpBetween(applied, next string) approval.Bump {
	from, to := parse(applied), parse(next)
	switch {
	case to == nil, from == nil && applied != "":
		return approval.UnknownBump
	case from == nil:
		return approval.NoBump
	case from.Segments()[0] != to.Segments()[0]:
		return approval.MajorBump
	case from.Segments()[1] != to.Segments()[1]:
		return approval.MinorBump
	}
	return approval.NoBump
}
