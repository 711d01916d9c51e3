package environment

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/terrace-iac/terrace/internal/textfile"
)

// trustRootFile in terrace's home stands in for --offline-trust-bundle.
const trustRootFile = "trusted_root.json"

// TrustRoot returns Sigstore's trusted root, or nil if the public one is meant.
func (e *Environment) TrustRoot() ([]byte, error) {
	path := e.options.TrustBundle
	if path == "" {
		path = filepath.Join(e.options.Home, trustRootFile)
	}
	root, err := os.ReadFile(path)
	root = textfile.Decode(root)
	switch {
	case errors.Is(err, fs.ErrNotExist) && e.options.TrustBundle == "":
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("read the offline trust bundle: %w", err)
	case !json.Valid(root):
		return nil, fmt.Errorf("the offline trust bundle %s is not JSON; give Sigstore's %s", path, trustRootFile)
	}
	return root, nil
}

// SetTrustRoot keeps a trusted root for the later commands of a job. With nil they use the public one.
func (e *Environment) SetTrustRoot(root []byte) error {
	path := filepath.Join(e.options.Home, trustRootFile)
	if root == nil {
		return os.RemoveAll(path)
	}
	if err := os.MkdirAll(e.options.Home, 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, root, 0o600)
}
