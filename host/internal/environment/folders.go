package environment

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/terrace-iac/terrace/host/internal/base/machine"
)

// Folder returns this environment's own folder within one of the home's, such as "work".
func (e *Environment) Folder(kind string) string {
	sum := sha256.Sum256([]byte(e.Cloud + "\n" + e.Identity.Bucket))
	return filepath.Join(e.Home, kind, fmt.Sprintf("%s-%x", e.Prefix, sum[:4]))
}

// TempFiles are in a private folder that closing the environment removes.
type TempFiles struct {
	home string
	mu   sync.Mutex
	dir  string
}

// New returns the path of an empty file.
func (t *TempFiles) New() (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dir == "" {
		root := filepath.Join(t.home, "tmp")
		if err := os.MkdirAll(root, 0o700); err != nil {
			return "", fmt.Errorf("%w; set TERRACE_HOME to a folder that you can write", err)
		}
		sweep(root)
		dir, err := os.MkdirTemp(root, fmt.Sprintf("%s-%d-", machine.Self().Space, machine.Self().PID))
		if err != nil {
			return "", err
		}
		t.dir = dir
	}
	file, err := os.CreateTemp(t.dir, "")
	if err != nil {
		return "", err
	}
	return file.Name(), file.Close()
}

// sweep removes what killed processes left behind, since bundles hold secrets.
func sweep(root string) {
	entries, _ := os.ReadDir(root)
	for _, entry := range entries {
		var owner machine.Process
		if _, err := fmt.Sscanf(strings.ReplaceAll(entry.Name(), "-", " "), "%s %d", &owner.Space, &owner.PID); err == nil && owner.Dead() {
			_ = os.RemoveAll(filepath.Join(root, entry.Name()))
		}
	}
}

func (t *TempFiles) remove() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dir != "" {
		_ = os.RemoveAll(t.dir)
	}
}
