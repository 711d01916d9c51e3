package main

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestAnIndexKeepsWhatItHad(t *testing.T) {
	path := filepath.Join(t.TempDir(), indexFile)
	expect.OK(t, os.WriteFile(path, []byte(`{"format": 1, "contact": "ops", "plugins": {
		"other": [{"version": "2.0.0", "notes": "theirs"}],
		"git": [{"version": "1.0.0", "notes": "ours", "platforms": {"linux/amd64": {"url": "moved", "sha256": "AA", "size": 7}}}]}}`), 0o600))
	x, err := readIndex(path)
	expect.OK(t, err)
	expect.OK(t, x.add("git", "1.0.0", "linux/amd64", download{"same", "aa"}))
	expect.OK(t, x.add("git", "1.0.0", "darwin/arm64", download{"mac", "bb"}))
	expect.OK(t, x.add("git", trialVersion, "linux/amd64", download{"trial", "cc"}))
	expect.OK(t, x.add("git", trialVersion, "linux/amd64", download{"trial", "dd"}))
	if err := x.add("git", "1.0.0", "linux/amd64", download{"changed", "ee"}); err == nil || !strings.Contains(err.Error(), "a new -version") {
		t.Errorf("other bytes for a published version: %v", err)
	}

	content, err := x.encode()
	expect.OK(t, err)
	var got bytes.Buffer
	expect.OK(t, json.Compact(&got, content))
	want := `{"contact":"ops","format":1,"plugins":{"git":[` +
		`{"notes":"ours","platforms":{"darwin/arm64":{"url":"mac","sha256":"bb"},"linux/amd64":{"url":"moved","sha256":"AA","size":7}},"protocols":[1],"version":"1.0.0"},` +
		`{"platforms":{"linux/amd64":{"url":"trial","sha256":"dd"}},"protocols":[1],"version":"0.0.0-dev"}],` +
		`"other":[{"notes":"theirs","version":"2.0.0"}]}}`
	if got.String() != want {
		t.Errorf("the index is\n%s\nwant\n%s", &got, want)
	}
}

func TestWhatIsNoIndexIsNotReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), indexFile)
	for _, content := range []string{"", "null", "<html>", `{"format": 2}`, `{"format": 1, "plugins": []}`} {
		expect.OK(t, os.WriteFile(path, []byte(content), 0o600))
		if _, err := readIndex(path); err == nil || !strings.Contains(err.Error(), path) {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func TestAnArchiveHasNoTimeOrUmask(t *testing.T) {
	pack := func(mode os.FileMode, at time.Time) string {
		dir := t.TempDir()
		file, archive := filepath.Join(dir, "file"), filepath.Join(dir, "archive")
		expect.OK(t, os.WriteFile(file, []byte("content"), mode))
		expect.OK(t, os.Chtimes(file, at, at))
		expect.OK(t, writeArchive(archive, map[string]string{"a": file, "b": file, "c/d": file}))
		sum, err := checksum(archive)
		expect.OK(t, err)
		return sum
	}
	first := pack(0o700, time.Unix(1e9, 0))
	if first != pack(0o755, time.Now()) || first == pack(0o644, time.Now()) {
		t.Error("only whether a file is executable should count")
	}
}

func TestBadArgumentsAreRefused(t *testing.T) {
	for args, want := range map[string]string{
		"-platforms windows/amd64": "choose from darwin/amd64",
		"-plugins git":             "give -version",
		"-version 1.2":             "semantic version",
		"git":                      "-plugins NAME",
	} {
		if _, err := parse(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", args, err, want)
		}
	}
}
