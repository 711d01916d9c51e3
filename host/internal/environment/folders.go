package environment

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/machine"
	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/sdk"
)

// Folder returns this environment's own folder within one of the home's, such as "work".
func (e *Environment) Folder(kind string) string {
	sum := sha256.Sum256([]byte(e.Cloud + "\n" + e.Identity.Bucket))
	return filepath.Join(e.Home, kind, fmt.Sprintf("%s-%x", e.Prefix, sum[:4]))
}

// TempFile returns a new path in a private folder that Close removes.
func (e *Environment) TempFile() (string, error) {
	e.scratchMu.Lock()
	defer e.scratchMu.Unlock()
	if e.scratch == "" {
		root := filepath.Join(e.Home, "tmp")
		if err := os.MkdirAll(root, 0o700); err != nil {
			return "", fmt.Errorf("%w; set TERRACE_HOME to a folder that you can write", err)
		}
		sweep(root)
		dir, err := os.MkdirTemp(root, fmt.Sprintf("%s-%d-", machine.Self().Space, machine.Self().PID))
		if err != nil {
			return "", err
		}
		e.scratch = dir
	}
	file, err := os.CreateTemp(e.scratch, "")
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

func (e *Environment) removeScratch() {
	e.scratchMu.Lock()
	defer e.scratchMu.Unlock()
	if e.scratch != "" {
		_ = os.RemoveAll(e.scratch)
	}
}

// StoredBundle downloads a bundle that a record names, and masks its secrets.
func (e *Environment) StoredBundle(ctx context.Context, step string, stored ledger.Bundle) (*bundle.Bundle, error) {
	path, err := e.TempFile()
	if err != nil {
		return nil, err
	}
	if err := e.Ledger.FetchBundle(ctx, step, stored.ID, path); errors.Is(err, sdk.ErrNotFound) {
		return nil, lostBundle(step, err)
	} else if err != nil {
		return nil, err
	}
	opened, err := bundle.Open(path)
	if err != nil {
		return nil, lostBundle(step, err)
	}
	e.Secrets.Add(opened.Secrets...)
	e.bucketSecrets.Add(opened.Secrets...)
	return opened, nil
}

// Pack writes a bundle to a temporary file, and names the secrets that it holds.
func (e *Environment) Pack(spec bundle.Spec) (*bundle.Bundle, error) {
	spec.Secrets = secretsAmong(spec, e.Secrets.Secrets())
	e.bucketSecrets.Add(spec.Secrets...)
	path, err := e.TempFile()
	if err != nil {
		return nil, err
	}
	return bundle.Write(path, spec)
}

// secretsAmong keeps the secrets that the step's files hold anyway, so that
// no credential of a source or a cloud gets into a bundle.
func secretsAmong(spec bundle.Spec, known []string) []string {
	texts := []string{string(spec.Settings)}
	for _, file := range spec.Files {
		texts = append(texts, string(file.Content))
	}
	return slices.DeleteFunc(slices.Sorted(slices.Values(known)), func(secret string) bool {
		one := mask.New()
		one.Add(secret)
		return !slices.ContainsFunc(texts, func(text string) bool { return one.Contains(text) || strings.Contains(text, `"`+secret+`"`) })
	})
}

var errLostBundle = errors.New("a run or a reconcile with that step in its config stores it again")

func lostBundle(step string, cause error) error {
	return fmt.Errorf("the stored bundle of %s is lost (%w); %w", step, cause, errLostBundle)
}
