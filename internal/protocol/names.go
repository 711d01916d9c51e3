package protocol

import (
	"fmt"
	"regexp"
)

// Names and versions become parts of paths and URLs, so both are narrow.
var (
	namePattern    = regexp.MustCompile(`^[a-z][a-z0-9]*([-_][a-z0-9]+)*$`)
	versionPattern = regexp.MustCompile(`^(0|[1-9]\d{0,8})(\.(0|[1-9]\d{0,8})){2}(-[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?(\+[0-9A-Za-z-]+(\.[0-9A-Za-z-]+)*)?$`)
)

// CheckName refuses what cannot be a plugin's name.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("%q is no plugin name: use small letters, digits, - and _, starting with a letter", name)
	}
	return nil
}

// CheckVersion refuses what is no semantic version.
func CheckVersion(version string) error {
	if !versionPattern.MatchString(version) {
		return fmt.Errorf("%q is no plugin version: write a semantic version such as 1.2.0, with no v", version)
	}
	return nil
}
