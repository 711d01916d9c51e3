// Package releasetest serves releases of OpenTofu and Terraform on loopback, in
// their publishers' formats and signed with a key of its own.
package releasetest

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// Site is a mirror of both publishers.
type Site struct {
	// URL serves Dir, whose files a test may change.
	URL, Dir string
	Key      Key

	t         testing.TB
	tofu      []tofuRelease
	terraform map[string]terraformRelease

	mu       sync.Mutex
	requests []string
	handlers map[string]http.HandlerFunc
}

type tofuRelease struct {
	ID    string   `json:"id"`
	Files []string `json:"files"`
}

type terraformRelease struct {
	Name      string           `json:"name"`
	Version   string           `json:"version"`
	Sums      string           `json:"shasums"`
	Signature string           `json:"shasums_signature"`
	Builds    []terraformBuild `json:"builds"`
}

type terraformBuild struct {
	OS       string `json:"os"`
	Arch     string `json:"arch"`
	Filename string `json:"filename"`
	URL      string `json:"url"`
}

// Release is the paths of a release's files below a site.
type Release struct {
	// Archive is that of the first platform.
	Archive, Sums, Signature string
}

// The paths of the publishers' keys.
const (
	OpenTofuKey  = "opentofu.asc"
	TerraformKey = "pgp-key.txt"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Start returns a site with keys and no release.
func Start(t testing.TB) *Site {
	t.Helper()
	s := &Site{t: t, Dir: t.TempDir(), Key: NewKey(t), terraform: map[string]terraformRelease{}, handlers: map[string]http.HandlerFunc{}}
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(server.Close)
	s.URL = server.URL
	s.Write(OpenTofuKey, s.Key.Block())
	s.Write(TerraformKey, s.Key.Block())
	s.writeIndexes()
	return s
}

func (s *Site) serve(w http.ResponseWriter, r *http.Request) {
	file := strings.TrimPrefix(r.URL.Path, "/")
	s.mu.Lock()
	s.requests = append(s.requests, file)
	handler := s.handlers[file]
	delete(s.handlers, file)
	s.mu.Unlock()
	if handler != nil {
		handler(w, r)
	} else {
		http.ServeFile(w, r, s.Path(file))
	}
}

// Requests counts those for files whose paths end so.
func (s *Site) Requests(suffix string) (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, file := range s.requests {
		if strings.HasSuffix(file, suffix) {
			count++
		}
	}
	return count
}

func (s *Site) once(file string, handler http.HandlerFunc) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.handlers[file] = handler
}

// Cut drops the connection halfway through the next download of a file.
func (s *Site) Cut(file string) {
	content := s.Read(file)
	s.once(file, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		_, _ = w.Write(content[:len(content)/2])
	})
}

// Busy answers the next request for a file with 503.
func (s *Site) Busy(file string) {
	s.once(file, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
}

// Hold makes the next download of a file wait for release. asked is closed once it does.
func (s *Site) Hold(file string) (asked <-chan struct{}, release func()) {
	arrived, released := make(chan struct{}), make(chan struct{})
	s.once(file, func(w http.ResponseWriter, r *http.Request) {
		close(arrived)
		select {
		case <-released:
			http.ServeFile(w, r, s.Path(file))
		case <-r.Context().Done():
		}
	})
	release = sync.OnceFunc(func() { close(released) })
	s.t.Cleanup(release)
	return arrived, release
}

// Path returns where a file of the site lies.
func (s *Site) Path(file string) string { return filepath.Join(s.Dir, file) }

// Read returns a file of the site.
func (s *Site) Read(file string) []byte {
	s.t.Helper()
	content, err := os.ReadFile(s.Path(file))
	check(s.t, err)
	return content
}

// Write replaces a file of the site.
func (s *Site) Write(file string, content []byte) {
	s.t.Helper()
	check(s.t, os.WriteFile(s.Path(file), content, 0o644))
}

// Publish adds a release, such as opentofu@1.11.5, that has the file at binary as its program on each platform.
func (s *Site) Publish(name, binary string, platforms ...string) Release {
	s.t.Helper()
	kind, version, _ := strings.Cut(name, "@")
	program, folder, signature := "terraform", version, ".sig"
	if kind == "opentofu" {
		program, folder, signature = "tofu", "v"+version, ".gpgsig"
	}
	check(s.t, os.MkdirAll(s.Path(folder), 0o755))
	sumsFile := fmt.Sprintf("%s_%s_SHA256SUMS", program, version)
	files, builds, sums := []string{sumsFile, sumsFile + signature}, []terraformBuild{}, []byte{}
	for _, platform := range platforms {
		system, arch, _ := strings.Cut(platform, "/")
		file := fmt.Sprintf("%s_%s_%s_%s.zip", program, version, system, arch)
		// The publishers list other files whose names start alike.
		sums = fmt.Appendf(sums, "%064d  %s.sbom\n%x  %[2]s\n", 0, file, s.pack(path.Join(folder, file), program, binary))
		files, builds = append(files, file), append(builds, terraformBuild{system, arch, file, s.URL + "/" + folder + "/" + file})
	}
	release := Release{path.Join(folder, builds[0].Filename), path.Join(folder, sumsFile), path.Join(folder, sumsFile+signature)}
	s.Write(release.Sums, sums)
	s.Write(release.Signature, s.Key.Sign(sums))
	if kind == "opentofu" {
		s.tofu = append(s.tofu, tofuRelease{version, files})
	} else {
		s.terraform[version] = terraformRelease{program, version, sumsFile, sumsFile + signature, builds}
	}
	s.writeIndexes()
	return release
}

// pack does not compress, which would take seconds for a real tool. It returns the archive's SHA-256.
func (s *Site) pack(file, program, binary string) []byte {
	s.t.Helper()
	content, err := os.Open(binary)
	check(s.t, err)
	defer content.Close()
	out, err := os.Create(s.Path(file))
	check(s.t, err)
	hash := sha256.New()
	archive := zip.NewWriter(io.MultiWriter(out, hash))
	add := func(name string, from io.Reader) {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		check(s.t, err)
		_, err = io.Copy(member, from)
		check(s.t, err)
	}
	add("LICENSE", strings.NewReader("Only for tests.\n"))
	add(program, content)
	check(s.t, errors.Join(archive.Close(), out.Close()))
	return hash.Sum(nil)
}

func (s *Site) writeIndexes() {
	s.t.Helper()
	for file, index := range map[string]map[string]any{"api.json": {"versions": s.tofu}, "index.json": {"name": "terraform", "versions": s.terraform}} {
		content, err := json.Marshal(index)
		check(s.t, err)
		s.Write(file, content)
	}
}
