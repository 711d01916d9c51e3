// Package bundle packs a step's root files and its modules into one file.
//
// A bundle is a tar.gz whose bytes depend only on its content:
//
//	manifest.json     always first
//	files/PATH        the step's own files
//	modules/N/PATH    a module archive; N is the first module with its digest
package bundle

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/internal/archive"
)

const (
	formatVersion = 1
	manifestName  = "manifest.json"
	filesFolder   = "files/"
)

// The limits of one bundle, unpacked. They are far above real use.
const (
	maxBytes         = 1 << 30
	maxEntries       = 200_000
	maxManifestBytes = 64 << 20
)

func newBudget() *archive.Budget {
	return &archive.Budget{
		MaxBytes: maxBytes, MaxEntries: maxEntries,
		Subject: "the step", Fix: "keep large files and generated folders out of modules and includes",
	}
}

// Module is a module that a step's root calls.
type Module struct {
	Name string `json:"name"`
	// Source is the canonical source argument in main.tf.
	Source string `json:"source"`
	// Dir is the module's folder inside its archive; "." is the archive's root.
	Dir string `json:"dir"`
	// Digest identifies the archive's content. In a Bundle it is empty for a
	// module that had no Archive.
	Digest string `json:"digest,omitempty"`
	// Revision is what its version resolved to. Only engines are told.
	Revision string `json:"revision,omitempty"`
	// Archive writes a tar of the module and what it reaches, under full
	// repository paths. Without one, OpenTofu fetches the module itself.
	Archive func(io.Writer) error `json:"-"`
}

// Bundled says whether a Bundle holds the module's files.
func (m Module) Bundled() bool { return m.Digest != "" }

// Spec is what goes into a bundle.
type Spec struct {
	Prefix, Step, Type string
	Files              Files
	Modules            []Module
	Settings           []byte
	// Secrets are masked whenever this bundle or its state is used.
	Secrets []string
}

// Bundle is a bundle on disk.
type Bundle struct {
	Path string
	// Digest is the SHA-256 of the file, in hex.
	Digest string

	Prefix, Step, Type string
	// Modules are sorted by name.
	Modules  []Module
	Settings []byte
	Secrets  []string
}

type manifest struct {
	Format   int      `json:"format"`
	Prefix   string   `json:"prefix"`
	Step     string   `json:"step"`
	Type     string   `json:"type"`
	Modules  []Module `json:"modules,omitempty"`
	Settings []byte   `json:"settings,omitempty"`
	// Secrets are bytes because JSON strings would alter invalid UTF-8.
	Secrets [][]byte `json:"secrets,omitempty"`
}

func (m manifest) bundle(path, digest string) *Bundle {
	b := &Bundle{
		Path: path, Digest: digest,
		Prefix: m.Prefix, Step: m.Step, Type: m.Type,
		Modules: slices.Clone(m.Modules), Settings: m.Settings,
	}
	for i := range b.Modules {
		b.Modules[i].Archive = nil
	}
	for _, secret := range m.Secrets {
		b.Secrets = append(b.Secrets, string(secret))
	}
	return b
}

// archiveFolder is where a module's archive lies. Equal archives are stored once.
func archiveFolder(modules []Module, module Module) string {
	first := slices.IndexFunc(modules, func(m Module) bool { return m.Digest == module.Digest })
	return "modules/" + strconv.Itoa(first) + "/"
}

// Open reads a bundle's manifest and digest.
func Open(path string) (*Bundle, error) {
	var m manifest
	digest, err := scan(path, func(stream io.Reader) error {
		entries := tar.NewReader(stream)
		header, err := entries.Next()
		if err != nil {
			return damaged(err)
		}
		if header.Name != manifestName || header.Size > maxManifestBytes {
			return damaged(errors.New("it does not start with a manifest"))
		}
		raw, err := io.ReadAll(entries)
		if err != nil {
			return damaged(err)
		}
		m, err = parseManifest(raw)
		return err
	})
	if err != nil {
		return nil, err
	}
	return m.bundle(path, digest), nil
}

func parseManifest(raw []byte) (manifest, error) {
	var m manifest
	err := json.Unmarshal(raw, &m)
	// The version comes first: a newer format need not decode.
	switch {
	case m.Format > formatVersion:
		return m, fmt.Errorf("it has format %d and this terrace reads format %d; upgrade terrace", m.Format, formatVersion)
	case err != nil:
		return m, damaged(err)
	case m.Format != formatVersion:
		return m, damaged(errors.New("its manifest has no format version"))
	}
	return m, checkModules(m.Modules)
}

// scan hands a bundle's tar to read, and returns the digest of the whole file.
func scan(path string, read func(io.Reader) error) (digest string, err error) {
	file, err := os.Open(path)
	if err != nil {
		return "", fmt.Errorf("open bundle: %w", err)
	}
	defer file.Close()
	hash := sha256.New()
	unzipped, err := gzip.NewReader(io.TeeReader(file, hash))
	if err != nil {
		return "", fmt.Errorf("bundle %s: %w", path, damaged(err))
	}
	if err := read(unzipped); err != nil {
		return "", fmt.Errorf("bundle %s: %w", path, err)
	}
	if _, err := io.Copy(hash, file); err != nil {
		return "", fmt.Errorf("bundle %s: %w", path, err)
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

func damaged(cause error) error {
	return fmt.Errorf("it is damaged or no bundle: %w", cause)
}

func checkModules(modules []Module) error {
	seen := map[string]bool{}
	for _, module := range modules {
		if archive.CheckFileName(module.Name) != nil || strings.Contains(module.Name, "/") {
			return fmt.Errorf("%q cannot be the name of a module", module.Name)
		}
		if seen[module.Name] {
			return fmt.Errorf("two modules are called %q", module.Name)
		}
		seen[module.Name] = true
		if err := archive.CheckPath(module.Dir); err != nil {
			return fmt.Errorf("module %s: %w", module.Name, err)
		}
	}
	return nil
}
