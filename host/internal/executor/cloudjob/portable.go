package cloudjob

import (
	"bufio"
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/tools"
)

var machines = map[string]elf.Machine{"linux/amd64": elf.EM_X86_64, "linux/arm64": elf.EM_AARCH64}

// ownPackages are in the table of functions of every build of a tool. Go's
// build information would not do, since conda-forge's builds have none that can be read.
var ownPackages = map[tools.Kind]string{
	tools.OpenTofu:  "github.com/opentofu/opentofu/internal/command.",
	tools.Terraform: "github.com/hashicorp/terraform/internal/command.",
}

// isGlibc knows the loader and the libraries that the clouds' stock images have.
var isGlibc = regexp.MustCompile(`^((/lib(64)?/)?ld-linux-[\w-]+|lib(c|m|dl|rt|pthread|resolv))\.so\.\d$`).MatchString

// checkPortable refuses a program whose copy would not be the tool in a job.
func checkPortable(path string, kind tools.Kind, platform string) error {
	binary, err := elf.Open(path)
	if err == nil {
		defer binary.Close()
	}
	if err != nil || binary.Machine != machines[platform] {
		return fmt.Errorf("jobs run on %s, and %s is a script or is built for another platform", platform, path)
	}
	isTool, err := fileContains(path, ownPackages[kind])
	if err != nil {
		return err
	}
	if !isTool {
		return fmt.Errorf("jobs get a copy of %s, which is not %s itself; a version manager's shim works only on this machine", path, kind.Program())
	}
	needed, err := sharedFiles(binary)
	if err != nil {
		return fmt.Errorf("read %s: %w", path, err)
	}
	for _, file := range needed {
		if !isGlibc(file) {
			return fmt.Errorf("jobs get a copy of %s, which needs %s of this machine", path, file)
		}
	}
	return nil
}

// sharedFiles returns the loader and the libraries that a program needs.
func sharedFiles(binary *elf.File) ([]string, error) {
	// The table of sections is optional, and conda-forge's builds have none that can be read.
	files, _ := binary.ImportedLibraries()
	for _, segment := range binary.Progs {
		if segment.Type != elf.PT_INTERP {
			continue
		}
		loader, err := io.ReadAll(segment.Open())
		if err != nil {
			return nil, err
		}
		files = append(files, strings.TrimRight(string(loader), "\x00"))
	}
	return files, nil
}

func fileContains(path, text string) (bool, error) {
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	const window = 1 << 20
	content := bufio.NewReaderSize(file, window)
	for {
		part, err := content.Peek(window)
		if bytes.Contains(part, []byte(text)) {
			return true, nil
		}
		if err == io.EOF {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		// The windows overlap, so that the text cannot fall between two.
		if _, err := content.Discard(window - len(text)); err != nil {
			return false, err
		}
	}
}
