package plugin

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// lock pins chat, and returns the options with the new lock.
func lock(t *testing.T, options Options, request LockRequest, want string) Options {
	t.Helper()
	path := filepath.Join(t.TempDir(), "terrace.lock")
	request.Names = append(request.Names, "chat")
	outcomes, err := newHost(t, options).Installs.Lock(t.Context(), path, request)
	expect.OK(t, err)
	wantText(t, summary(outcomes), want)
	options.Lock, err = os.ReadFile(path)
	expect.OK(t, err)
	return options
}

func TestTheLockFile(t *testing.T) {
	dir := publish(t, t.TempDir(), "1.0.0", "2.0.0")
	options := lock(t, Options{Home: t.TempDir(), Index: dir, Constraints: constrain("< 2")}, LockRequest{Platforms: []string{otherPlatform}}, "chat 1.0.0 pinned")
	wantText(t, string(options.Lock), fmt.Sprintf("# Written by `terrace plugin lock`. Commit it with the config."+`
plugins:
  chat:
    version: 1.0.0
    platforms:
      %[2]s:
        origin: "%[1]s/chat_1.0.0_%[3]s.tar.gz"
        sha256: %[4]s
      plan9/arm:
        origin: "%[1]s/chat_1.0.0_plan9.tar.gz"
        sha256: %[5]s
format: 1
`, dir, thisPlatform, filepath.Dir(thisPlatform), sum(stub("chat", "1.0.0")), sum("foreign 1.0.0")))

	for length := range len(options.Lock) - 1 {
		if _, err := NewHost(Options{Lock: options.Lock[:length]}); err == nil {
			t.Fatalf("a lock that is cut short is read:\n%s", options.Lock[:length])
		}
	}

	// Neither the index nor the plugin is needed to keep a pin, however the file was saved.
	fromWindows := []byte("\uFEFF" + strings.ReplaceAll(string(options.Lock), "\n", "\r\n"))
	wantText(t, string(lock(t, Options{Home: t.TempDir(), Lock: fromWindows}, LockRequest{}, "chat 1.0.0 unchanged").Lock), string(options.Lock))
}

func TestPinsMoveOnlyWhenAsked(t *testing.T) {
	options := Options{Home: t.TempDir(), Index: publish(t, t.TempDir(), "1.0.0"), Constraints: constrain("~> 1.0")}
	options = lock(t, options, LockRequest{Platforms: []string{otherPlatform}}, "chat 1.0.0 pinned")
	publish(t, options.Index, "1.0.0", "1.1.0", "2.0.0")
	options.Index = "" // The plugin remembers its index.
	install(t, options, "chat", "")
	wantChosen(t, options, "1.0.0")
	options = lock(t, options, LockRequest{}, "chat 1.0.0 unchanged")

	options = lock(t, options, LockRequest{Upgrade: true}, "chat 1.1.0 pinned")
	wantChosen(t, options, "1.1.0")
	if !strings.Contains(string(options.Lock), sum("foreign 1.1.0")) {
		t.Errorf("the other platform did not follow:\n%s", options.Lock)
	}
	stale := Options{Home: t.TempDir(), Lock: options.Lock}
	writeVersions(t, filepath.Join(stale.Home, "plugins"), "1.0.0")
	lock(t, stale, LockRequest{Upgrade: true}, "chat 1.1.0 unchanged")

	options.Constraints = constrain(">= 2")
	_, err := newHost(t, options).Notifier(t.Context(), "chat")
	wantMessage(t, err, "config.yaml:7", "pins 1.1.0", "terrace plugin lock")
	wantChosen(t, lock(t, options, LockRequest{}, "chat 2.0.0 pinned"), "2.0.0")
}

func TestLockingAddsAndDropsPluginsOrWritesNothing(t *testing.T) {
	dir := t.TempDir()
	writeBinary(t, dir, "terrace-plugin-chat", stub("chat", "1.0.0"))
	writeBinary(t, dir, "terrace-plugin-mail", stub("mail", "1.0.0"))
	options := lock(t, Options{Dirs: []string{dir}, Home: t.TempDir()}, LockRequest{Names: []string{"mail"}}, "chat 1.0.0 pinned, mail 1.0.0 pinned")
	options = lock(t, options, LockRequest{}, "chat 1.0.0 unchanged, mail 1.0.0 removed")
	_, err := newHost(t, options).Notifier(t.Context(), "mail")
	wantMessage(t, err, "terrace.lock: the plugin mail is not in the lock", "fix: terrace plugin lock")

	path := filepath.Join(t.TempDir(), "terrace.lock")
	for phrase, request := range map[string]LockRequest{
		"the plugin fax is not installed": {Names: []string{"chat", "fax"}},
		"cannot be pinned for plan9/arm":  {Names: []string{"chat"}, Platforms: []string{otherPlatform}},
		`"linux" is no platform`:          {Platforms: []string{"linux"}},
	} {
		_, err := newHost(t, options).Installs.Lock(t.Context(), path, request)
		wantMessage(t, err, phrase)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("a failed lock wrote the file")
	}
	writeBinary(t, dir, versionedPath("chat", "1.0.0", otherPlatform), "foreign")
	options = lock(t, options, LockRequest{Platforms: []string{otherPlatform}}, "chat 1.0.0 pinned")
	if !strings.Contains(string(options.Lock), sum("foreign")) {
		t.Errorf("the other platform is not pinned:\n%s", options.Lock)
	}
}

func TestAPinnedPluginIsFetchedIntoAnEmptyHome(t *testing.T) {
	dir, loose := publish(t, t.TempDir(), "1.0.0"), t.TempDir()
	url, ca := serveTLS(t, http.FileServer(http.Dir(dir)))
	fromFile := Options{Home: t.TempDir()}
	install(t, fromFile, writeBinary(t, loose, "terrace-plugin-chat", stub("chat", "1.0.0")), "")
	for _, options := range []Options{{Home: t.TempDir(), Index: url, CACertificates: ca}, fromFile, {Home: t.TempDir(), Dirs: []string{loose}}} {
		elsewhere := Options{Home: t.TempDir(), Lock: lock(t, options, LockRequest{}, "chat 1.0.0 pinned").Lock, CACertificates: ca}
		wantText(t, summary(newHost(t, elsewhere).Installs.Verify(nil)), "chat 1.0.0 missing")
		wantChosen(t, elsewhere, "1.0.0")
		wantText(t, summary(newHost(t, elsewhere).Installs.Verify(nil)), "chat 1.0.0 ok")
	}
}

func TestAMirrorReplacesTheOrigin(t *testing.T) {
	dir, closed := publish(t, t.TempDir(), "1.0.0"), false
	url, ca := serveTLS(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if closed {
			t.Errorf("the origin was asked for %s", request.URL)
		}
		http.FileServer(http.Dir(dir)).ServeHTTP(w, request)
	}))
	locked := lock(t, Options{Home: t.TempDir(), Index: url, CACertificates: ca}, LockRequest{}, "chat 1.0.0 pinned")
	closed = true
	copyOfAHome, _ := serveTLS(t, http.FileServer(http.Dir(filepath.Join(locked.Home, "plugins"))))
	for _, mirror := range []string{dir, copyOfAHome} {
		wantChosen(t, Options{Home: t.TempDir(), Lock: locked.Lock, Mirror: mirror, CACertificates: ca}, "1.0.0")
	}
	wantText(t, install(t, Options{Home: t.TempDir(), Mirror: dir}, "chat", ""), "chat 1.0.0 installed")

	wrong, wantNoRun := Options{Home: t.TempDir(), Lock: locked.Lock, Mirror: t.TempDir()}, watchRuns(t)
	writeBinary(t, wrong.Mirror, versionedPath("chat", "1.0.0", thisPlatform), stub("chat", "1.0.0")+"\n")
	_, err := newHost(t, wrong).Notifier(t.Context(), "chat")
	wantMessage(t, err, "terrace.lock:3", "does not hold a binary with the pinned checksum")
	wantNoRun()
	wantNothingInstalled(t, wrong.Home)
}

func TestAChangedBinaryIsNeverExecuted(t *testing.T) {
	loose := t.TempDir()
	writeBinary(t, loose, "terrace-plugin-chat", stub("chat", "1.0.0"))
	installed := lock(t, Options{Home: t.TempDir(), Index: publish(t, t.TempDir(), "1.0.0")}, LockRequest{}, "chat 1.0.0 pinned")
	inPlace := lock(t, Options{Home: t.TempDir(), Dirs: []string{loose}}, LockRequest{}, "chat 1.0.0 pinned")
	paths := []string{wantChosen(t, installed, "1.0.0").found.path, wantChosen(t, inPlace, "1.0.0").found.path}
	wantNoRun := watchRuns(t)
	for i, options := range []Options{installed, inPlace, {Home: installed.Home}} {
		path := paths[i%2]
		expect.OK(t, os.WriteFile(path, []byte(strings.Replace(stub("chat", "1.0.0"), "notify", "notifY", 1)), 0o755))
		host := newHost(t, options)
		_, err := host.Notifier(t.Context(), "chat")
		wantMessage(t, err, "checksum", path)
		wantText(t, summary(host.Installs.Verify(nil)), "chat 1.0.0 changed")
		if listed, err := host.Installs.List(t.Context()); err != nil || len(listed) != 1 || listed[0].Chosen || listed[0].Problem == "" {
			t.Errorf("List = %+v, %v", listed, err)
		}
	}
	repaired, err := newHost(t, installed).Installs.InstallAll(t.Context(), nil)
	expect.OK(t, err)
	wantText(t, summary(repaired), "chat 1.0.0 replaced")
	wantNoRun()
	wantChosen(t, installed, "1.0.0")
	wantChosen(t, lock(t, inPlace, LockRequest{Upgrade: true}, "chat 1.0.0 pinned"), "1.0.0")
}

func TestABadLock(t *testing.T) {
	const start = "format: 1\nplugins:\n  chat:\n    version: 1.0.0\n"
	for content, phrase := range map[string]string{
		"":                                "terrace.lock:1: this is no lock file",
		"format: 2\nnew: key":             "terrace.lock:1: the lock has format 2",
		"format: 1\nplugins: [":           "terrace.lock:",
		"format: 1\nplugins: text":        "terrace.lock:2: a map is expected",
		"format: 1\nplugins:\n  ../x: {}": `terrace.lock:3: "../x" is no plugin name`,
		start + "    platform: {}":        `terrace.lock:5: unknown key "platform"`,
		start + "    platforms:\n      linux/arm64:\n        origin: x\n        sha256: abc": "terrace.lock:8: sha256 is not",
		strings.Replace(start, "1.0.0", "../../x", 1):                                        "terrace.lock:4:",
	} {
		_, err := NewHost(Options{Lock: []byte(content)})
		wantMessage(t, err, phrase)
	}
	_, err := newHost(t, Options{Lock: []byte(start)}).Notifier(t.Context(), "chat")
	wantMessage(t, err, "terrace.lock:3", "terrace plugin lock --platform "+thisPlatform)
}
