package tools

import (
	"cmp"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// ThisPlatform is the OS/ARCH of this machine.
const ThisPlatform = runtime.GOOS + "/" + runtime.GOARCH

// Latest stands for the newest release, but only when a tool is added.
const Latest = "latest"

// Kinds lists the kinds of tool.
var Kinds = []Kind{OpenTofu, Terraform}

var exactVersion = regexp.MustCompile(`^\d{1,9}\.\d{1,9}\.\d{1,9}(-[0-9A-Za-z]+([.-][0-9A-Za-z]+)*)?$`)

// Program returns the name of the kind's executable.
func (k Kind) Program() string { return publishers[k].program }

// Title returns the kind as people write it.
func (k Kind) Title() string { return publishers[k].title }

// ParseKind takes the part of a tool's name before the @.
func ParseKind(text string, pos diag.Pos) (Kind, error) {
	if !slices.Contains(Kinds, Kind(text)) {
		return "", diag.Errorf(pos, "write opentofu or terraform", "there is no tool called %q", text)
	}
	return Kind(text), nil
}

// Name is one release of a tool, on whatever platform.
type Name struct {
	Kind    Kind
	Version string
}

// ParseName reads NAME@VERSION.
func ParseName(text string, pos diag.Pos) (Name, error) {
	word, number, _ := strings.Cut(text, "@")
	kind, err := ParseKind(word, pos)
	if err == nil && !exactVersion.MatchString(number) {
		err = diag.Errorf(pos, "write it like "+word+"@1.11.5, with three numbers and no v; `terrace tool available` lists the versions", "%q names no exact version", text)
	}
	if err != nil {
		return Name{}, err
	}
	return Name{kind, number}, nil
}

func (n Name) String() string {
	if n == (Name{}) {
		return ""
	}
	return string(n.Kind) + "@" + n.Version
}

func (n Name) MarshalText() ([]byte, error) { return []byte(n.String()), nil }

func (n *Name) UnmarshalText(text []byte) (err error) {
	*n, err = ParseName(string(text), diag.Pos{})
	return err
}

// PreRelease is true for an alpha, a beta or a release candidate.
func (n Name) PreRelease() bool { return strings.Contains(n.Version, "-") }

// compare orders by kind, and then from the newest.
func (n Name) compare(other Name) int {
	return cmp.Or(cmp.Compare(n.Kind, other.Kind), CompareVersions(other.Version, n.Version))
}

// CompareVersions takes a version that it cannot read as equal to any other.
func CompareVersions(a, b string) int {
	first, errA := version.NewSemver(a)
	second, errB := version.NewSemver(b)
	if errA != nil || errB != nil {
		return 0
	}
	return first.Compare(second)
}

// platformFlags returns the flags of `terrace tool` that name a platform.
func platformFlags(platform string) string {
	os, arch, _ := strings.Cut(platform, "/")
	return "--os " + os + " --arch " + arch
}
