package plugin

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/base/value"
	"github.com/terrace-iac/terrace/internal/atomicfile"
	"github.com/terrace-iac/terrace/internal/protocol"
	"github.com/terrace-iac/terrace/internal/words"
)

const (
	lockFormat = 1
	lockFix    = "restore the file, or delete it and run terrace plugin lock"
)

var (
	isSHA256       = regexp.MustCompile(`^[0-9a-f]{64}$`).MatchString
	isBuildVersion = regexp.MustCompile(`^\w[\w.+-]*$`).MatchString
	isPlatform     = regexp.MustCompile(`^[a-z0-9]+/[a-z0-9]+$`).MatchString
)

// pins is a lock file, by plugin name. It is nil when there is no lock.
type pins map[string]pin

// pin is the one version of a plugin that an environment may run.
type pin struct {
	pos       diag.Pos
	version   string
	platforms map[string]artifact
}

// artifact is a plugin's binary for one platform.
type artifact struct {
	pos diag.Pos
	// origin is the URL or path of the binary, or of an archive that holds it.
	origin string
	// sha256 is the binary's, never the archive's.
	sha256 string
}

func parseLock(name string, content []byte) (pins, error) {
	root, mistakes := value.ParseYAML(name, content)
	for i := range mistakes {
		mistakes[i].Fix = lockFix
	}
	if err := mistakes.Err(); err != nil {
		return nil, err
	}
	reader := lockReader{}
	format := root.Get("format")
	if format.Absent() {
		return nil, diag.Errorf(diag.Pos{File: name, Line: 1}, lockFix, "this is no lock file, or it is cut short: it has no format")
	}
	if number, err := strconv.Atoi(format.Text); err != nil || number < 1 {
		return nil, diag.Errorf(format.Pos, lockFix, "the format is no number from 1 up")
	} else if number > lockFormat {
		return nil, diag.Errorf(format.Pos, "upgrade terrace", "the lock has format %d, and this terrace reads format %d", number, lockFormat)
	}
	reader.only(root, "format", "plugins", "worker")
	locked := pins{}
	for _, entry := range reader.entries(root.Get("plugins")) {
		reader.check(entry.Pos, protocol.CheckName(entry.Key))
		locked[entry.Key] = reader.pin(entry, protocol.CheckVersion)
	}
	if worker := root.Entry("worker"); worker != nil {
		locked[workerName] = reader.pin(*worker, checkBuildVersion)
	}
	return locked, reader.mistakes.Err()
}

// checkBuildVersion allows what `git describe` says, since not every terrace is a release.
func checkBuildVersion(version string) error {
	if !isBuildVersion(version) || strings.EqualFold(version, "null") { // It is written without quotes.
		return fmt.Errorf("%q is no version of terrace", version)
	}
	return nil
}

func checkPlatform(platform string) error {
	if !isPlatform(platform) {
		return fmt.Errorf("%q is no platform: write OS/ARCH, such as linux/arm64", platform)
	}
	return nil
}

type lockReader struct{ mistakes diag.List }

func (r *lockReader) check(pos diag.Pos, err error) {
	if err != nil {
		r.mistakes.Add(pos, err.Error(), lockFix)
	}
}

func (r *lockReader) entries(from *value.Value) []value.Entry {
	if from.Absent() {
		return nil
	}
	if from.Kind != value.Map {
		r.mistakes.Add(from.Pos, "a map is expected here", lockFix)
	}
	return from.Entries
}

func (r *lockReader) only(from *value.Value, known ...string) {
	for _, entry := range r.entries(from) {
		if !slices.Contains(known, entry.Key) {
			r.mistakes.Add(entry.Pos, fmt.Sprintf("unknown key %q", entry.Key), words.Suggest(entry.Key, known))
		}
	}
}

func (r *lockReader) text(owner diag.Pos, from *value.Value, key string) (string, diag.Pos) {
	found := from.Get(key)
	if found.Absent() || found.Text == "" {
		r.mistakes.Add(owner, "the entry has no "+key, lockFix)
		return "", owner
	}
	return found.Text, found.Pos
}

func (r *lockReader) pin(entry value.Entry, checkVersion func(string) error) pin {
	r.only(entry.Value, "version", "platforms")
	pinned := pin{pos: entry.Pos, platforms: map[string]artifact{}}
	var pos diag.Pos
	pinned.version, pos = r.text(entry.Pos, entry.Value, "version")
	if pinned.version != "" {
		r.check(pos, checkVersion(pinned.version))
	}
	for _, platform := range r.entries(entry.Value.Get("platforms")) {
		r.check(platform.Pos, checkPlatform(platform.Key))
		pinned.platforms[platform.Key] = r.artifact(platform.Pos, platform.Value)
	}
	return pinned
}

func (r *lockReader) artifact(owner diag.Pos, from *value.Value) (read artifact) {
	r.only(from, "origin", "sha256")
	read.origin, _ = r.text(owner, from, "origin")
	read.sha256, read.pos = r.text(owner, from, "sha256")
	if read.sha256 != "" && !isSHA256(read.sha256) {
		r.mistakes.Add(read.pos, "sha256 is not 64 hexadecimal digits", lockFix)
	}
	return read
}

// write replaces the file whole, or not at all.
func (p pins) write(path string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return atomicfile.Write(path, p.encode(), 0o644)
}

// encode writes in a stable order, so that a diff shows only what changed.
func (p pins) encode() []byte {
	var text strings.Builder
	text.WriteString("# Written by `terrace plugin lock`. Commit it with the config.\nplugins:\n")
	for _, name := range slices.Sorted(maps.Keys(p)) {
		if name != workerName {
			p[name].encode(&text, "  ", name)
		}
	}
	if worker, pinned := p[workerName]; pinned {
		worker.encode(&text, "", "worker")
	}
	// Last, so that a file that is cut short anywhere lacks it.
	fmt.Fprintf(&text, "format: %d\n", lockFormat)
	return []byte(text.String())
}

func (p pin) encode(text *strings.Builder, indent, key string) {
	fmt.Fprintf(text, "%s%s:\n%[1]s  version: %[3]s\n%[1]s  platforms:\n", indent, key, p.version)
	for _, platform := range slices.Sorted(maps.Keys(p.platforms)) {
		binary := p.platforms[platform]
		fmt.Fprintf(text, "%s    %s:\n%[1]s      origin: %[3]q\n%[1]s      sha256: %[4]s\n", indent, platform, binary.origin, binary.sha256)
	}
}
