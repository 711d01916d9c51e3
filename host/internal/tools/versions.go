package tools

import (
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// oldest are the first versions that terrace can drive.
var oldest = map[Kind]string{OpenTofu: "1.6.0", Terraform: "1.5.7"}

// CheckOldest refuses a version that is older than terrace supports.
func CheckOldest(kind Kind, version string) error {
	if CompareVersions(version, oldest[kind]) >= 0 {
		return nil
	}
	return diag.Errorf(diag.Pos{}, "use "+kind.Title()+" "+oldest[kind]+" or later", "%s %s is older than terrace supports", kind.Title(), version)
}

// WriterOf tells which tool wrote a state, by the addresses of its providers
// and the version in it. It is empty where either could have.
func WriterOf(providers []string, version string) Kind {
	from := func(registry string) bool {
		return slices.ContainsFunc(providers, func(address string) bool { return strings.Contains(address, `"`+registry+"/") })
	}
	switch {
	case from("registry.opentofu.org"):
		return OpenTofu
	case from("registry.terraform.io"), CompareVersions(version, "1.6.0-0") < 0:
		return Terraform
	}
	return ""
}
