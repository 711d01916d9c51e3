package cloudjob

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/tools"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

func TestOnlyTheToolItselfIsHandedToJobs(t *testing.T) {
	const platform = "linux/amd64"
	if runtime.GOOS+"/"+runtime.GOARCH != platform {
		t.Skip("the programs here are for another platform")
	}
	tofu := testkit.Program(t, "tofu")
	expect.OK(t, checkPortable(tofu, tools.OpenTofu, platform))
	expect.OK(t, checkPortable(testkit.Program(t, "terraform"), tools.Terraform, platform))
	expect.OK(t, checkPortable(testkit.Program(t, "terraform-1.5.7"), tools.Terraform, platform))
	expect.Error(t, checkPortable(tofu, tools.OpenTofu, "linux/arm64"), "another platform")

	// As tenv's tofu is, this is a small compiled program that runs another.
	expect.Error(t, checkPortable(testkit.Program(t, "env"), tools.OpenTofu, platform), "not tofu itself", "shim")

	content, err := os.ReadFile(testkit.Program(t, "env"))
	expect.OK(t, err)
	content = bytes.Replace(content, []byte("/lib64/ld-linux"), []byte("/nix/s/ld-linux"), 1)
	linked := filepath.Join(t.TempDir(), "tofu")
	expect.OK(t, os.WriteFile(linked, append(content, ownPackages[tools.OpenTofu]...), 0o600))
	expect.Error(t, checkPortable(linked, tools.OpenTofu, platform), "needs /nix/s/ld-linux")
}
