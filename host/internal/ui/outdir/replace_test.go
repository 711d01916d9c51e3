package outdir_test

import (
	"path/filepath"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/model/bundle"
	"github.com/terrace-iac/terrace/host/internal/ui/outdir"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestReplaceDeletesOnlyWhatItWroteAndNobodyChanged(t *testing.T) {
	folder, notes := t.TempDir(), t.TempDir()
	text := bundle.File{Content: []byte("text")}
	expect.OK(t, bundle.WriteFiles(folder, bundle.Files{"mine.tfvars": text}))
	_, err := outdir.Replace(folder, bundle.Files{"main.tf": text, "old/gone.tf": text, "edited.tf": text}, notes)
	expect.OK(t, err)
	expect.OK(t, bundle.WriteFiles(folder, bundle.Files{"edited.tf": {Content: []byte("by hand")}}))

	others, err := outdir.Replace(folder, bundle.Files{"main.tf": text}, notes)
	expect.OK(t, err)
	want := []string{filepath.Join(folder, "edited.tf"), filepath.Join(folder, "mine.tfvars")}
	expect.Equal(t, "the other files", others, want)
	left, err := outdir.Surplus(folder, bundle.Files{"main.tf": text})
	expect.OK(t, err)
	expect.Equal(t, "the files that are left", left, want)
}
