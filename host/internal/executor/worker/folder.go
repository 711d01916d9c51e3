package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
)

// Places in a work folder, beside the step's own files.
const (
	toolDir       = ".terraform"
	modulesDir    = toolDir + "/modules"
	manifestFile  = modulesDir + "/modules.json"
	providersDir  = toolDir + "/providers"
	backendRecord = toolDir + "/terraform.tfstate"
	workspaceFile = toolDir + "/environment"

	// ProviderLockFile is the tool's lock of providers.
	ProviderLockFile = ".terraform.lock.hcl"

	ownDir         = ".terrace"
	folderLockFile = ownDir + "/lock"
	recordFile     = ownDir + "/folder.json"
	keptStatesDir  = ownDir + "/kept-states"
	// completedLockFile is the user's provider lock with this platform's checksums added.
	completedLockFile = ownDir + "/completed-lock.hcl"
	// applyingFile is there from the start of an apply until the tool has ended it by itself.
	applyingFile = ownDir + "/applying"
	// tempDir lasts for one Session.
	tempDir              = ownDir + "/tmp"
	stdoutFile           = tempDir + "/stdout"
	stderrFile           = tempDir + "/stderr"
	terragruntStdoutFile = tempDir + "/terragrunt-stdout"
	terragruntStderrFile = tempDir + "/terragrunt-stderr"
	planFile             = tempDir + "/plan"
	backendConfigFile    = tempDir + "/backend.conf"
	// makesSecretsFile marks a saved plan whose apply brings new secrets.
	makesSecretsFile = tempDir + "/makes-secrets"
)

const recordFormat = 1

// record says what a work folder holds. It is only a cache: without it
// everything is laid out and initialised anew.
type record struct {
	Format int `json:"format"`
	// Files are the root files that came from the bundle.
	Files   []string                `json:"files"`
	Modules map[string]placedModule `json:"modules"`
	// InitKey covers what the last init depended on. It is cleared before
	// anything that init relies on is touched.
	InitKey     string `json:"init_key"`
	Constraints string `json:"constraints"`
	// Lock is a digest of the provider lock that the last init left.
	Lock        string `json:"lock"`
	ToolVersion string `json:"tool_version"`
	// Root is the root module's folder in the last checkout.
	Root string `json:"root,omitempty"`
	// BundledStates are the digests of the states that came with that checkout. They have their original elsewhere.
	BundledStates []string `json:"bundled_states,omitempty"`
	// UserLock is a digest of the provider lock that completedLockFile was made from.
	UserLock string `json:"user_lock,omitempty"`
}

// folder is a locked work folder.
type folder struct {
	dir string
	// root is the root module's folder: dir itself, or one in a checkout.
	root   string
	lock   *os.File
	record record
	log    func(string)
}

func openFolder(ctx context.Context, job *Job) (*folder, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if job.Dir == "" {
		return nil, errors.New("the step has no work folder")
	}
	dir, err := filepath.Abs(job.Dir)
	if err != nil {
		return nil, err
	}
	f := &folder{dir: dir, root: dir, log: job.logLine}
	if job.Checkout != nil {
		f.root = filepath.Join(dir, treeDir, filepath.FromSlash(job.Bundle.Modules[0].Dir))
	}
	if err := errors.Join(os.MkdirAll(f.path(ownDir), 0o700), os.Chmod(dir, 0o700)); err != nil {
		return nil, fmt.Errorf("make work folder: %w", err)
	}
	f.lock, err = lockFile(ctx, f.path(folderLockFile), os.O_RDWR|os.O_CREATE, func() { job.Phase(PhaseWaitFolder) })
	if err != nil {
		return nil, err
	}
	if err := awaitChild(ctx, dir, func() { job.Phase(PhaseWaitChild) }); err != nil {
		// Not close: the files in tempDir still belong to that child.
		return nil, errors.Join(err, unlock(f.lock))
	}
	if err := errors.Join(os.RemoveAll(f.path(tempDir)), os.Mkdir(f.path(tempDir), 0o700)); err != nil {
		return nil, errors.Join(err, f.close())
	}
	f.readRecord()
	if f.root != f.dir {
		// A terrace that was killed leaves its tree behind.
		if err := f.clearTree(); err != nil {
			return nil, errors.Join(err, f.close())
		}
	}
	return f, nil
}

func (f *folder) readRecord() {
	if f.readJSON(recordFile, &f.record) != nil || f.record.Format != recordFormat {
		f.record = record{Format: recordFormat}
	}
}

func (f *folder) readJSON(name string, into any) error {
	raw, err := os.ReadFile(f.path(name))
	if err != nil {
		return err
	}
	return json.Unmarshal(raw, into)
}

func (f *folder) close() error {
	if f.lock == nil {
		return nil
	}
	var err error
	if f.root != f.dir {
		err = f.clearTree()
	}
	err = errors.Join(err, os.RemoveAll(f.path(tempDir)), unlock(f.lock))
	f.lock = nil
	return err
}

// path finds a name in the root module's folder, unless it is one of terrace's own.
func (f *folder) path(name string) string {
	if top, _, _ := strings.Cut(name, "/"); top == ownDir || name == UnsavedStateFile {
		return filepath.Join(f.dir, filepath.FromSlash(name))
	}
	return filepath.Join(f.root, filepath.FromSlash(name))
}

func (f *folder) exists(name string) bool {
	_, err := os.Stat(f.path(name))
	return err == nil
}

func (f *folder) saveRecord() error { return f.writeJSON(recordFile, f.record) }

func (f *folder) writeJSON(name string, content any) error {
	raw, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return f.write(name, raw)
}

// write replaces a file whole or not at all.
func (f *folder) write(name string, content []byte) error {
	if dir, base := filepath.Split(f.path(name)); bundle.Holds(os.DirFS(dir), base, 0o600, content) {
		return nil
	}
	fresh := f.path(tempDir + "/fresh")
	if err := errors.Join(os.MkdirAll(filepath.Dir(f.path(name)), 0o700), os.WriteFile(fresh, content, 0o600)); err != nil {
		return err
	}
	return os.Rename(fresh, f.path(name))
}

// read takes a missing file as an empty one.
func (f *folder) read(name string) ([]byte, error) {
	content, err := os.ReadFile(f.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return content, err
}

func isState(name string) bool {
	return strings.HasSuffix(name, ".tfstate") || strings.HasSuffix(name, ".tfstate.backup")
}

// discard removes a file or a tree. A state in it may be the only record of
// real resources, so it is moved aside instead.
func (f *folder) discard(name string) error { return f.discardPath(f.path(name)) }

func (f *folder) discardPath(unwanted string) error {
	states, err := statesIn(unwanted)
	if err != nil {
		return err
	}
	for _, path := range states {
		if slices.Contains(f.record.BundledStates, digestOfFile(path)) {
			continue
		}
		if err := f.keepState(path); err != nil {
			return err
		}
	}
	return os.RemoveAll(unwanted)
}

// statesIn lists the states in a tree, which may be missing.
func statesIn(tree string) (paths []string, err error) {
	err = filepath.WalkDir(tree, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && isState(path) {
			paths = append(paths, path)
		}
		return err
	})
	if errors.Is(err, fs.ErrNotExist) {
		return paths, nil
	}
	return paths, err
}

// digestOfFile is empty for a file that cannot be read.
func digestOfFile(path string) string {
	content, err := os.ReadFile(path)
	if err != nil {
		return ""
	}
	return digest(content)
}

func (f *folder) keepState(path string) error {
	if err := os.MkdirAll(f.path(keptStatesDir), 0o700); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(f.path(keptStatesDir), "")
	if err != nil {
		return err
	}
	f.log(fmt.Sprintf("Keeping %s in %s", path, dir))
	return os.Rename(path, filepath.Join(dir, filepath.Base(path)))
}
