package doctor

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/host/internal/worker"
)

const toolTimeout = time.Minute

// checkTool looks for OpenTofu unless the config, which may be nil, wants something else.
func (v *visit) checkTool(ctx context.Context, cfg *config.Config) {
	if cfg != nil && len(cfg.Steps) > 0 && !slices.ContainsFunc(cfg.Steps, func(step *config.Step) bool { return step.Type.Value == config.TypeTerraform }) {
		v.note(toolCheck, "", Skipped, "no step runs OpenTofu")
		return
	}
	path, err := worker.FindTool(cfg != nil && cfg.UseTerraform)
	if err != nil {
		cause, advice, _ := strings.Cut(err.Error(), "; ")
		v.fail(toolCheck, "", errors.New(cause), advice)
		return
	}
	version, err := toolVersion(ctx, path)
	if err != nil {
		v.fail(toolCheck, "", fmt.Errorf("%s does not tell its version: %w", path, err), "install it again, or put a working one earlier on the PATH")
		return
	}
	v.note(toolCheck, "", OK, fmt.Sprintf("%s %s at %s", filepath.Base(path), version, path))
}

func toolVersion(ctx context.Context, path string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, "version", "-json")
	cmd.Env, cmd.WaitDelay = append(os.Environ(), "CHECKPOINT_DISABLE=1", "TF_CLI_ARGS=", "TF_LOG_PATH=", "TF_LOG="), time.Second
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%w: %s", err, strings.TrimSpace(string(exit.Stderr)))
	} else if err != nil {
		return "", err
	}
	var answer struct {
		Version string `json:"terraform_version"`
	}
	if json.Unmarshal(out, &answer) != nil || answer.Version == "" {
		return "", fmt.Errorf("`version -json` printed %.80q", out)
	}
	return answer.Version, nil
}

// checkHome asks of the nearest folder that exists, since a run makes the rest.
func (v *visit) checkHome() {
	home := v.options.Home
	dir := home
	info, err := os.Stat(dir)
	for errors.Is(err, fs.ErrNotExist) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
		info, err = os.Stat(dir)
	}
	if err == nil && !info.IsDir() {
		err = unix.ENOTDIR
	} else if err == nil {
		err = unix.Access(dir, unix.R_OK|unix.W_OK|unix.X_OK)
	}
	switch {
	case err != nil:
		v.fail(homeCheck, "", fmt.Errorf("cannot write in %s: %w", dir, err), "set TERRACE_HOME to a folder that you can write")
	case dir != home:
		v.note(homeCheck, "", OK, home+" does not exist yet, and can be made")
	default:
		v.note(homeCheck, "", OK, home+" can be written")
	}
}
