package outdir

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/internal/atomicfile"
)

// Replace writes files into a folder, and deletes those that an earlier Replace
// wrote there and that nobody has changed since. It remembers them in the folder
// notes. It returns the other files that it found, which it leaves alone.
func Replace(folder string, files bundle.Files, notes string) (others []string, err error) {
	note, err := notePath(folder, notes)
	if err != nil {
		return nil, err
	}
	written := readNote(note)
	surplus, err := Surplus(folder, files)
	if err != nil {
		return nil, err
	}
	for _, path := range surplus {
		if !isUnchanged(folder, path, written) {
			others = append(others, path)
			continue
		}
		if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	if err := bundle.WriteFiles(folder, files); err != nil {
		return nil, err
	}
	return others, writeNote(note, files)
}

// sums maps the names of files to the SHA-256 of their content.
type sums map[string]string

func sum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func notePath(folder, notes string) (string, error) {
	absolute, err := filepath.Abs(folder)
	return filepath.Join(notes, sum([]byte(absolute))+".json"), err
}

// readNote takes a missing or damaged note as an empty one, so that nothing is deleted.
func readNote(path string) (written sums) {
	content, _ := os.ReadFile(path)
	_ = json.Unmarshal(content, &written)
	return written
}

func writeNote(path string, files bundle.Files) error {
	written := sums{}
	for name, file := range files {
		written[name] = sum(file.Content)
	}
	content, err := json.Marshal(written)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.Write(path, content, 0o600)
}

func isUnchanged(folder, path string, written sums) bool {
	name, err := filepath.Rel(folder, path)
	if err != nil || written[filepath.ToSlash(name)] == "" {
		return false
	}
	content, err := os.ReadFile(path)
	return err == nil && sum(content) == written[filepath.ToSlash(name)]
}
