package plugin

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/internal/atomicfile"
	"github.com/terrace-iac/terrace/internal/protocol"
)

const (
	stagePrefix  = ".staging-"
	abandonedAge = 24 * time.Hour
	recordFile   = "installed.json"
	recordFormat = 1
	mostBinaries = 64
)

// stage is a private folder beside the installed plugins. A binary leaves it
// by a rename, so that nobody ever finds half of one.
type stage struct {
	installs *Installs
	dir      string
}

// staged is a binary that has been unpacked, and not executed.
type staged struct {
	// member is the plugin's name by its file in an archive, if it came in one.
	member string
	path   string
	sha256 string
}

// record lies beside an installed binary, and says where it came from.
type record struct {
	Format int    `json:"format"`
	Origin string `json:"origin"`
	// Index offered the binary, and may offer it for other platforms.
	Index  string `json:"index,omitempty"`
	SHA256 string `json:"sha256"`
}

// readRecord returns the zero record for a binary that terrace did not install.
func readRecord(binaryPath string) (found record) {
	content, err := os.ReadFile(filepath.Join(filepath.Dir(binaryPath), recordFile))
	if err != nil || json.Unmarshal(content, &found) != nil || found.Format != recordFormat {
		return record{}
	}
	return found
}

func (in *Installs) newStage() (*stage, error) {
	parent := in.installDir()
	if parent == "" {
		return nil, errors.New("there is no folder to install plugins in: set TERRACE_HOME")
	}
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return nil, err
	}
	if err := checkPrivate("no plugin is installed", parent); err != nil {
		return nil, err
	}
	removeAbandonedStages(parent)
	dir, err := os.MkdirTemp(parent, stagePrefix)
	return &stage{in, dir}, err
}

func (s *stage) remove() { _ = os.RemoveAll(s.dir) }

// fetch unpacks the binaries at from, after checking the download against
// checksum if there is one.
func (s *stage) fetch(ctx context.Context, from location, checksum string) ([]staged, error) {
	meter := &progress{to: s.installs.options.Progress, from: from}
	whole, err := s.write(func(to io.Writer) error { return s.installs.read(ctx, from, to, largestPlugin, meter.report) })
	if err != nil {
		return nil, err
	}
	meter.finish()
	if checksum != "" && whole.sha256 != checksum {
		return nil, fmt.Errorf("%s has the wrong checksum: its SHA-256 is %s, and not %s", from, whole.sha256, checksum)
	}
	binaries, err := s.unpack(whole.path)
	switch {
	case errors.Is(err, errNoArchive):
		return []staged{whole}, nil
	case err != nil:
		return nil, fmt.Errorf("unpack %s: %w", from, err)
	case len(binaries) == 0:
		return nil, fmt.Errorf("%s holds no file called %sNAME", from, protocol.BinaryPrefix)
	}
	return binaries, nil
}

func (s *stage) unpack(path string) (binaries []staged, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	err = eachPluginIn(file, info.Size(), func(name string, content io.Reader) error {
		if len(binaries) == mostBinaries {
			return fmt.Errorf("it holds more than %d plugins", mostBinaries)
		}
		unpacked, err := s.write(func(to io.Writer) error {
			_, err := io.Copy(to, content)
			return err
		})
		unpacked.member = name
		binaries = append(binaries, unpacked)
		return err
	})
	return binaries, err
}

func (s *stage) write(fill func(io.Writer) error) (staged, error) {
	file, err := os.CreateTemp(s.dir, protocol.BinaryPrefix)
	if err != nil {
		return staged{}, err
	}
	digest := sha256.New()
	err = fill(io.MultiWriter(file, digest))
	if err == nil {
		err = errors.Join(file.Chmod(0o755), file.Sync())
	}
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	return staged{path: file.Name(), sha256: hex.EncodeToString(digest.Sum(nil))}, err
}

// commit installs a binary for this platform.
func (s *stage) commit(binary staged, name, version string, from record) (candidate, error) {
	dir := s.installs.installDir()
	installed := candidate{name, version, dir, filepath.Join(dir, versionedPath(name, version, thisPlatform))}
	if err := os.MkdirAll(filepath.Dir(installed.path), 0o755); err != nil {
		return installed, err
	}
	from.Format, from.SHA256 = recordFormat, binary.sha256
	note, err := s.write(func(to io.Writer) error { return json.NewEncoder(to).Encode(from) })
	if err == nil {
		err = os.Chmod(note.path, 0o644)
	}
	if err == nil {
		err = os.Rename(note.path, filepath.Join(filepath.Dir(installed.path), recordFile))
	}
	if err == nil {
		err = atomicfile.Rename(binary.path, installed.path)
	}
	if err != nil {
		return installed, fmt.Errorf("install the plugin %s: %w", name, err)
	}
	return installed, checkPermissions(installed)
}

// removeAbandonedStages clears away the installs that were killed.
func removeAbandonedStages(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && strings.HasPrefix(entry.Name(), stagePrefix) && time.Since(info.ModTime()) > abandonedAge {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
}
