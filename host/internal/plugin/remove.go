package plugin

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/config"
	"github.com/terrace-iac/terrace/internal/protocol"
)

// Remove takes NAME, for all of its versions, or NAME@CONSTRAINT. It touches
// only the folder that Install fills.
func (in *Installs) Remove(what string) ([]Outcome, error) {
	name, written, _ := strings.Cut(what, "@")
	wanted, err := parseConstraint(config.Text{Value: written})
	if err := errors.Join(protocol.CheckName(name), err); err != nil {
		return nil, err
	}
	var outcomes []Outcome
	for _, found := range candidatesIn(in.installDir(), name) {
		if wanted.rules != nil && (found.version == "" || !wanted.allows(found.version)) {
			continue
		}
		if err := os.Remove(found.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return outcomes, err
		}
		if found.version != "" {
			if err := os.RemoveAll(filepath.Join(found.dir, name, found.version)); err != nil {
				return outcomes, err
			}
			_ = os.Remove(filepath.Join(found.dir, name)) // Stays while it holds other versions.
		}
		outcomes = append(outcomes, Outcome{Name: name, Version: found.version, Status: StatusRemoved, Path: found.path})
	}
	if len(outcomes) == 0 {
		return nil, diag.Errorf(diag.Pos{}, "terrace plugin list shows where each plugin lies; one in another folder is removed by hand", "%s is not installed in %s", what, in.installDir())
	}
	return outcomes, nil
}
