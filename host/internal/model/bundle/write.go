package bundle

import (
	"archive/tar"
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/terrace-iac/terrace/internal/archive"
)

// Write makes a bundle at path, whole or not at all, readable by its owner only.
func Write(path string, spec Spec) (*Bundle, error) {
	b, err := write(path, spec)
	if err != nil {
		return nil, fmt.Errorf("bundle step %s: %w", spec.Step, err)
	}
	return b, nil
}

func write(path string, spec Spec) (*Bundle, error) {
	m, err := newManifest(spec)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(filepath.Dir(path), ".bundle-*")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	hash := sha256.New()
	if err := errors.Join(pack(io.MultiWriter(file, hash), m, spec.Files), file.Close()); err != nil {
		return nil, err
	}
	if err := os.Rename(file.Name(), path); err != nil {
		return nil, err
	}
	return m.bundle(path, hex.EncodeToString(hash.Sum(nil))), nil
}

func newManifest(spec Spec) (manifest, error) {
	m := manifest{Format: formatVersion, Prefix: spec.Prefix, Step: spec.Step, Type: spec.Type, Settings: spec.Settings}
	for _, module := range spec.Modules {
		switch {
		case module.Archive == nil:
			module.Digest = ""
		case module.Digest == "":
			return m, fmt.Errorf("module %s has an archive but no digest", module.Name)
		}
		module.Dir = path.Clean(module.Dir)
		m.Modules = append(m.Modules, module)
	}
	slices.SortFunc(m.Modules, func(a, b Module) int { return cmp.Compare(a.Name, b.Name) })
	for _, secret := range slices.Compact(slices.Sorted(slices.Values(spec.Secrets))) {
		m.Secrets = append(m.Secrets, []byte(secret))
	}
	return m, checkModules(m.Modules)
}

type packer struct {
	out    *tar.Writer
	budget *archive.Budget
	buffer []byte
}

// zippers are reused, as a new one takes more memory than most bundles.
var zippers = sync.Pool{New: func() any {
	zipped, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // The level is valid.
	return zipped
}}

func pack(w io.Writer, m manifest, files Files) error {
	buffered := bufio.NewWriter(w)
	zipped := zippers.Get().(*gzip.Writer)
	defer zippers.Put(zipped)
	zipped.Reset(buffered)
	p := packer{out: tar.NewWriter(zipped), budget: newBudget(), buffer: make([]byte, 32<<10)}
	raw, err := json.Marshal(m)
	if err != nil {
		return err
	}
	if len(raw) > maxManifestBytes {
		return fmt.Errorf("its settings and secrets are past the limit of %d MiB", maxManifestBytes>>20)
	}
	if err := p.addFile("", manifestName, File{Content: raw}); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := p.addFile(filesFolder, name, files[name]); err != nil {
			return err
		}
	}
	stored := map[string]bool{}
	for _, module := range m.Modules {
		if !module.Bundled() || stored[module.Digest] {
			continue
		}
		stored[module.Digest] = true
		if err := p.addArchive(archiveFolder(m.Modules, module), module.Archive); err != nil {
			return fmt.Errorf("module %s: %w", module.Name, err)
		}
	}
	return cmp.Or(p.out.Close(), zipped.Close(), buffered.Flush())
}

func (p *packer) addFile(folder, name string, file File) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: name, Size: int64(len(file.Content)), Mode: int64(archive.FileMode(file.Executable))}
	return p.add(folder, header, bytes.NewReader(file.Content))
}

func (p *packer) addArchive(folder string, write func(io.Writer) error) error {
	// add spends the budget, which all of the bundle shares.
	return VisitArchive(write, func(header *tar.Header, content io.Reader) error {
		header.Name = strings.TrimPrefix(strings.TrimSuffix(header.Name, "/"), "./")
		if header.Typeflag == tar.TypeXGlobalHeader || header.Name == "." {
			return nil
		}
		return p.add(folder, header, content)
	})
}

// VisitArchive visits the entries of the tar that write makes. Limits are left to visit.
func VisitArchive(write func(io.Writer) error, visit archive.Visit) error {
	reader, writer := io.Pipe()
	var writing sync.WaitGroup
	writing.Go(func() { writer.CloseWithError(write(writer)) })
	defer writing.Wait()
	defer reader.Close()

	if err := archive.ReadTar(reader, nil, visit); err != nil {
		return err
	}
	// The source may still fail after the end of the tar.
	_, err := io.Copy(io.Discard, reader)
	return err
}

// add leaves out times, owners and all of the mode but the executable bit.
func (p *packer) add(folder string, from *tar.Header, content io.Reader) error {
	if err := cmp.Or(archive.CheckEntry(from), p.budget.Spend(from.Name, from.Size)); err != nil {
		return err
	}
	header := &tar.Header{Typeflag: from.Typeflag, Name: folder + from.Name, Linkname: from.Linkname, Mode: 0o755}
	if from.Typeflag == tar.TypeReg {
		header.Size, header.Mode = from.Size, int64(archive.FileMode(archive.Executable(from)))
		checked, err := CheckContent(from.Name, from.Size, content)
		if err != nil {
			return err
		}
		content = checked
	}
	if err := p.out.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.CopyBuffer(p.out, content, p.buffer)
	return err
}
