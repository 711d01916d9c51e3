package bundle_test

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// FuzzNothingIsUnpackedOutside reads each word as a file, or as NAME>TARGET for a link.
func FuzzNothingIsUnpackedOutside(f *testing.F) {
	for _, seed := range []string{"a/b c>a c/d", "a>. b>a/.. b/c", "a/b>.. c>a/b/../x"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, listing string) {
		var entries []entry
		for word := range strings.FieldsSeq(listing) {
			if name, target, isLink := strings.Cut(word, ">"); isLink {
				entries = append(entries, link("modules/0/"+name, target))
			} else {
				entries = append(entries, file("modules/0/"+name, "x"))
			}
		}
		b, err := bundle.Open(forge(t, `{"format":1,"modules":[{"name":"m","dir":".","digest":"d"}]}`, entries...))
		expect.OK(t, err)
		home, err := filepath.EvalSymlinks(t.TempDir())
		expect.OK(t, err)
		dir := filepath.Join(home, "m")
		refused := b.UnpackModule("m", dir) != nil
		expect.OK(t, filepath.WalkDir(home, func(name string, _ fs.DirEntry, _ error) error {
			if resolved, err := filepath.EvalSymlinks(name); name != home && (refused || err == nil && !strings.HasPrefix(resolved+"/", dir+"/")) {
				t.Errorf("%s is left, and leads to %s", name, resolved)
			}
			return nil
		}))
	})
}
