package testkit

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// ZippedMirror returns a CLI config whose mirror has one provider of ProviderMirror,
// such as registry.opentofu.org/hashicorp/null, zipped as a registry serves it.
// init has to unpack that, where it would only link to a folder.
func ZippedMirror(t testing.TB, address, version string) (cliConfig string) {
	t.Helper()
	dir, platform := t.TempDir(), runtime.GOOS+"_"+runtime.GOARCH
	binaries, _ := filepath.Glob(filepath.Join(ProviderMirror(t), address, version, platform, "terraform-provider-*"))
	if len(binaries) == 0 {
		missing(t, "the provider "+address+" "+version)
	}
	archive := filepath.Join(dir, address, fmt.Sprintf("terraform-provider-%s_%s_%s.zip", filepath.Base(address), version, platform))
	cliConfig = filepath.Join(dir, "cli.tfrc")
	if err := errors.Join(zipProgram(binaries[0], archive), os.WriteFile(cliConfig, mirrorConfig(dir), 0o600)); err != nil {
		t.Fatal(err)
	}
	return cliConfig
}

func mirrorConfig(dir string) []byte {
	return fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", dir)
}

func zipProgram(program, archive string) error {
	from, err := os.Open(program)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := os.MkdirAll(filepath.Dir(archive), 0o755); err != nil {
		return err
	}
	to, err := os.Create(archive)
	if err != nil {
		return err
	}
	zipped, header := zip.NewWriter(to), &zip.FileHeader{Name: filepath.Base(program)}
	header.SetMode(0o755)
	entry, err := zipped.CreateHeader(header)
	if err == nil {
		_, err = io.Copy(entry, from)
	}
	return errors.Join(err, zipped.Close(), to.Close())
}

// ProviderCopies lists the providers' binaries below a folder, without links to them.
func ProviderCopies(t testing.TB, dir string) (paths []string) {
	t.Helper()
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && strings.HasPrefix(entry.Name(), "terraform-provider-") {
			paths = append(paths, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return paths
}

// CacheWatch is a tofu that watches who is given the provider cache.
type CacheWatch struct {
	// Dir belongs first on the PATH.
	Dir string
}

// CacheUse counts the processes that were given the provider cache.
type CacheUse struct {
	Users int
	// Overlaps began while another had it, and Writers changed a provider's binary in it.
	Overlaps, Writers int
}

const cacheWatchScript = `[ -n "$TF_PLUGIN_CACHE_DIR" ] || exec '%[2]s' "$@"
echo user >>'%[1]s/log'
mkdir '%[1]s/busy' 2>/dev/null || echo overlap >>'%[1]s/log'
touch "%[1]s/began.$$"
'%[2]s' "$@"
status=$?
[ -z "$(find "$TF_PLUGIN_CACHE_DIR" -type f -name 'terraform-provider-*' -newer "%[1]s/began.$$")" ] || echo writer >>'%[1]s/log'
rmdir '%[1]s/busy' 2>/dev/null
exit $status
`

// NewCacheWatch returns a watch that has seen nothing yet.
func NewCacheWatch(t testing.TB) CacheWatch {
	t.Helper()
	watch := CacheWatch{t.TempDir()}
	WriteScript(t, filepath.Join(watch.Dir, "tofu"), fmt.Sprintf(cacheWatchScript, watch.Dir, Program(t, "tofu")))
	return watch
}

// Seen covers all runs so far.
func (w CacheWatch) Seen() CacheUse {
	content, _ := os.ReadFile(filepath.Join(w.Dir, "log")) // Without it nobody had the cache.
	count := func(word string) int { return strings.Count(string(content), word) }
	return CacheUse{Users: count("user"), Overlaps: count("overlap"), Writers: count("writer")}
}
