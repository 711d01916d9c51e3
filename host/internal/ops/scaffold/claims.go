package scaffold

import (
	"os"
	"path/filepath"

	"github.com/terrace-iac/terrace/host/internal/config"
)

// Claims remembers which folder got which prefix. An environment that was
// never run has no bucket that could tell.
type Claims struct{ Home string }

func (c Claims) path(prefix string) string { return filepath.Join(c.Home, "initialized", prefix) }

// Taken says whether a config that was given this prefix still exists.
func (c Claims) Taken(prefix string) bool {
	dir, err := os.ReadFile(c.path(prefix))
	return err == nil && exists(filepath.Join(string(dir), config.MainFile))
}

// Add notes that the config in dir has this prefix.
func (c Claims) Add(prefix, dir string) error {
	dir, err := filepath.Abs(dir)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(c.path(prefix)), 0o700)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(c.path(prefix), []byte(dir), 0o600)
}
