package worker

import (
	"os"

	"github.com/Masterminds/semver/v3"
)

// From 1.12 on, OpenTofu fails a destroy that has done its work if a resource
// with `destroy = false` stays. The plan showed that, so it is no failure here.
const (
	allowForgettingFlag = "-suppress-forget-errors"
	// allowsForgettingFile marks a tool that has the flag, for an apply in another job too.
	allowsForgettingFile = tempDir + "/allows-forgetting"
)

// noteOpenTofuVersion takes "" for Terraform.
func (t *tofu) noteOpenTofuVersion(text string) error {
	version, err := semver.NewVersion(text)
	if err == nil && (version.Major() > 1 || version.Minor() >= 12) {
		return t.folder.write(allowsForgettingFile, nil)
	}
	return os.RemoveAll(t.folder.path(allowsForgettingFile))
}

func (t *tofu) forgettingOptions() []string {
	if t.folder.exists(allowsForgettingFile) {
		return []string{allowForgettingFlag}
	}
	return nil
}
