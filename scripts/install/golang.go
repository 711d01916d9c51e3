package main

import (
	"debug/buildinfo"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// installGo builds MODULE@VERSION outside this module, whose go.mod is spared its dependencies.
func (in *installer) installGo(name, module string) error {
	bin, err := filepath.Abs(filepath.Join(in.dir, "bin"))
	if err != nil {
		return err
	}
	if built, err := buildinfo.ReadFile(filepath.Join(bin, name)); err == nil && built.Main.Path+"@"+built.Main.Version == module {
		return nil
	}
	fmt.Fprintf(in.log, "Building %s into %s\n", module, in.dir)
	// The tag spares Google's storage library a service mesh, which is a third of the code to compile.
	cmd := exec.Command("go", "install", "-tags=disable_grpc_modules", "-ldflags=-s -w", module)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "GOBIN="+bin, "CGO_ENABLED=0"), in.log, in.log
	return cmd.Run()
}
