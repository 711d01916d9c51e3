package bundle_test

import (
	"archive/tar"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

type entry struct {
	tar.Header
	content string
}

func file(name, content string) entry {
	return entry{tar.Header{Name: name, Mode: 0o664, Size: int64(len(content))}, content}
}

func link(name, target string) entry {
	return entry{Header: tar.Header{Typeflag: tar.TypeSymlink, Name: name, Linkname: target}}
}

func archive(entries ...entry) func(io.Writer) error {
	return func(w io.Writer) error {
		out := tar.NewWriter(w)
		for _, e := range entries {
			if err := out.WriteHeader(&e.Header); err != nil {
				return err
			}
			if _, err := io.WriteString(out, e.content); err != nil {
				return err
			}
		}
		return out.Close()
	}
}

func sample(stamp time.Time) bundle.Spec {
	script := file("m/run.sh", "#!/bin/sh")
	script.Mode, script.ModTime, script.Uid = 0o775, stamp, stamp.Year()
	files := archive(entry{Header: tar.Header{Typeflag: tar.TypeDir, Name: "m/"}}, script, link("m/shared", "../lib"), file("lib/a.txt", "a"))
	return bundle.Spec{
		Prefix: "dev", Step: "net", Type: "terraform",
		Files: bundle.Files{"main.tf": {Content: []byte("# main")}, "bin/hook": {Content: []byte("x"), Executable: true}},
		Modules: []bundle.Module{
			{Name: "b", Source: "git::b", Dir: "m", Digest: "d1", Archive: files},
			{Name: "a", Source: "git::a", Dir: "m", Digest: "d1", Archive: files},
			{Name: "remote", Source: "git::r", Digest: "d2"},
		},
		Settings: []byte(`{"a": 1}`),
		Secrets:  []string{"two\xff", "one", "one"},
	}
}

func write(t *testing.T, spec bundle.Spec) *bundle.Bundle {
	t.Helper()
	b, err := bundle.Write(filepath.Join(t.TempDir(), "new", "bundle"), spec)
	expect.OK(t, err)
	return b
}

// forge writes what Write would refuse to.
func forge(t *testing.T, manifest string, entries ...entry) string {
	t.Helper()
	out, err := os.Create(filepath.Join(t.TempDir(), "bundle"))
	expect.OK(t, err)
	zipped := gzip.NewWriter(out)
	_ = archive(append([]entry{file("manifest.json", manifest)}, entries...)...)(zipped) // fails for an entry that overstates its size
	expect.OK(t, errors.Join(zipped.Close(), out.Close()))
	return out.Name()
}

func mode(t *testing.T, path string) os.FileMode {
	t.Helper()
	info, err := os.Stat(path)
	expect.OK(t, err)
	return info.Mode().Perm()
}

func TestRoundTrip(t *testing.T) {
	spec := sample(time.Now())
	written := write(t, spec)
	content, err := os.ReadFile(written.Path)
	expect.OK(t, err)
	want := &bundle.Bundle{
		Path: written.Path, Digest: fmt.Sprintf("%x", sha256.Sum256(content)),
		Prefix: "dev", Step: "net", Type: "terraform", Settings: spec.Settings, Secrets: []string{"one", "two\xff"},
		Modules: []bundle.Module{
			{Name: "a", Source: "git::a", Dir: "m", Digest: "d1"},
			{Name: "b", Source: "git::b", Dir: "m", Digest: "d1"},
			{Name: "remote", Source: "git::r", Dir: "."},
		},
	}
	opened, err := bundle.Open(written.Path)
	expect.OK(t, err)
	files, err := opened.Files()
	expect.OK(t, err)
	if diff := cmp.Diff(want, written) + cmp.Diff(want, opened) + cmp.Diff(spec.Files, files); diff != "" {
		t.Error(diff)
	}
	if got := mode(t, written.Path); got != 0o600 {
		t.Errorf("the bundle has mode %o", got)
	}

	dir := t.TempDir()
	expect.OK(t, opened.UnpackModule("b", dir))
	if got, err := os.ReadFile(dir + "/m/shared/a.txt"); string(got) != "a" {
		t.Errorf("through the link: %q, %v", got, err)
	}
	if mode(t, dir+"/m/run.sh")&0o100 == 0 || mode(t, dir+"/lib/a.txt")&0o100 != 0 {
		t.Error("executable bits were not kept")
	}
	expect.Error(t, opened.UnpackModule("remote", dir), "no files of module remote")
}

func TestBytesDependOnContentAlone(t *testing.T) {
	first, spec := write(t, sample(time.Unix(1e9, 0))), sample(time.Now())
	slices.Reverse(spec.Modules)
	slices.Reverse(spec.Secrets)
	if write(t, spec).Digest != first.Digest {
		t.Error("times, owners or order changed the digest")
	}
	spec.Files["main.tf"] = bundle.File{Content: []byte("# main"), Executable: true}
	if write(t, spec).Digest == first.Digest {
		t.Error("an executable bit did not change the digest")
	}
}

func TestFailedWriteLeavesTheOldBundle(t *testing.T) {
	old, spec, lost := write(t, sample(time.Now())), sample(time.Now()), errors.New("connection lost")
	spec.Modules[0].Digest = "d3"
	spec.Modules[0].Archive = func(w io.Writer) error { return errors.Join(archive(file("m/a", "a"))(w), lost) }
	if _, err := bundle.Write(old.Path, spec); !errors.Is(err, lost) {
		t.Errorf("got %v", err)
	}
	_, err := old.Files()
	expect.OK(t, err)
	if left, _ := os.ReadDir(filepath.Dir(old.Path)); len(left) != 1 {
		t.Errorf("left behind: %v", left)
	}
}

func TestBadArchivesAreRefusedByName(t *testing.T) {
	huge := file("huge.iso", "")
	huge.Size = 2 << 30
	for name, test := range map[string]struct {
		entries []entry
		want    string
		// onDisk marks what shows only once the links exist.
		onDisk bool
	}{
		"parent path":    {entries: []entry{file("../out", "x")}, want: `"../out"`},
		"absolute path":  {entries: []entry{file("/out", "x")}, want: `"/out"`},
		"link to parent": {entries: []entry{link("m/l", "../../out")}, want: `link "m/l"`},
		"absolute link":  {entries: []entry{link("l", "/out")}, want: `link "l"`},
		"pipe":           {entries: []entry{{Header: tar.Header{Typeflag: tar.TypeFifo, Name: "p"}}}, want: `"p" is not a file`},
		"too large":      {entries: []entry{huge}, want: `"huge.iso" takes the step past the limit of 1 GiB`},
		"chained links":  {entries: []entry{link("here", "."), link("up", "here/..")}, want: `link "up"`, onDisk: true},
		"link loop":      {entries: []entry{link("a", "b"), link("b", "a")}, want: `link "a"`, onDisk: true},
	} {
		t.Run(name, func(t *testing.T) {
			home := t.TempDir()
			if !test.onDisk {
				_, err := bundle.Write(home+"/bundle", bundle.Spec{Modules: []bundle.Module{{Name: "m", Digest: "d", Archive: archive(test.entries...)}}})
				expect.Error(t, err, test.want)
			}
			for i := range test.entries {
				test.entries[i].Name = "modules/0/" + test.entries[i].Name
			}
			b, err := bundle.Open(forge(t, `{"format":1,"modules":[{"name":"m","dir":".","digest":"d"}]}`, test.entries...))
			expect.OK(t, err)
			expect.Error(t, b.UnpackModule("m", home+"/m"), test.want)
			if left, _ := os.ReadDir(home); len(left) != 0 {
				t.Errorf("left behind: %v", left)
			}
		})
	}
}

func TestBadManifestsAreRefused(t *testing.T) {
	for manifest, want := range map[string]string{
		`{"format":2,"modules":"new"}`: "upgrade terrace",
		`{}`:                           "no format version",
		`{"format":1,"modules":[{"name":"../m","dir":"."}]}`:                     `"../m"`,
		`{"format":1,"modules":[{"name":"m","dir":".."}]}`:                       `".."`,
		`{"format":1,"modules":[{"name":"m","dir":"."},{"name":"m","dir":"."}]}`: "two modules",
	} {
		_, err := bundle.Open(forge(t, manifest))
		expect.Error(t, err, want)
	}
}

func TestChangedOrDamagedFileIsRefused(t *testing.T) {
	b := write(t, sample(time.Now()))
	_, err := bundle.Write(b.Path, bundle.Spec{Step: "other"})
	expect.OK(t, err)
	_, err = b.Files()
	expect.Error(t, err, "changed after it was opened")
	expect.OK(t, os.Truncate(b.Path, 20))
	_, err = bundle.Open(b.Path)
	expect.Error(t, err, "damaged")
}

func TestWriteFiles(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "out")
	for _, executable := range []bool{true, false} {
		expect.OK(t, bundle.WriteFiles(dir, bundle.Files{"a/b": {Executable: executable}}))
		if got, want := mode(t, dir+"/a/b"), map[bool]os.FileMode{true: 0o700, false: 0o600}[executable]; got != want {
			t.Errorf("mode %o, want %o", got, want)
		}
	}
	expect.Error(t, bundle.WriteFiles(dir, bundle.Files{"../x": {}}), `"../x"`)
}
