// Command install puts pinned programs from conda-forge into .tools, with no
// need for conda. Run it from the repository's top:
//
//	go run ./scripts/install tofu terraform providers
package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

const defaultChannel = "https://conda.anaconda.org/conda-forge"

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "install:", err)
		os.Exit(1)
	}
}

func run(names []string) error {
	machine := runtime.GOOS + "/" + runtime.GOARCH
	platform, known := condaPlatforms[machine]
	if !known {
		return fmt.Errorf("tools can be installed for Linux and macOS on amd64 and arm64, not for %s; put %s on the PATH and use go directly",
			machine, strings.Join(names, ", "))
	}
	in := installer{
		dir:     ".tools",
		channel: channel{url: cmp.Or(os.Getenv("CONDA_FORGE_URL"), defaultChannel) + "/" + platform, platform: platform},
		log:     os.Stderr,
	}
	for _, name := range names {
		if groups[name] == nil {
			return fmt.Errorf("nothing is called %q; choose from %s", name, strings.Join(slices.Sorted(maps.Keys(groups)), ", "))
		}
		for _, p := range groups[name] {
			if err := in.install(p); err != nil {
				return fmt.Errorf("%s %s: %w", p.name, p.version, err)
			}
		}
	}
	return nil
}

type installer struct {
	dir     string
	channel channel
	log     io.Writer
}

func (in *installer) install(p pin) error {
	// One stamp per place, so that going back to an earlier pin installs it again.
	stamp := filepath.Join(in.dir, "installed", strings.ReplaceAll(strings.TrimSuffix(p.into[0], "/"), "/", "_"))
	installed := p.version + " " + in.channel.platform
	if text, err := os.ReadFile(stamp); err == nil && string(text) == installed && in.present(p) {
		return nil
	}
	fmt.Fprintf(in.log, "Installing %s %s from conda-forge into %s\n", p.name, p.version, in.dir)
	b, err := in.channel.find(p)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(stamp), 0o755); err != nil {
		return err
	}
	archive, err := os.CreateTemp(in.dir, "download-*")
	if err != nil {
		return err
	}
	defer os.Remove(archive.Name())
	if err := errors.Join(in.channel.download(b, archive), archive.Close()); err != nil {
		return err
	}
	for _, place := range p.into {
		if err := extract(archive.Name(), p.take, filepath.Join(in.dir, place)); err != nil {
			return fmt.Errorf("unpack %s: %w", b.file, err)
		}
	}
	return os.WriteFile(stamp, []byte(installed), 0o644)
}

func (in *installer) present(p pin) bool {
	return !slices.ContainsFunc(p.into, func(place string) bool {
		_, err := os.Stat(filepath.Join(in.dir, place))
		return err != nil
	})
}
