package plugin

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

const otherPlatform = "plan9/arm"

func sum(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func tarOf(t *testing.T, files map[string]string) string {
	var packed bytes.Buffer
	archive := tar.NewWriter(&packed)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		expect.OK(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(files[name]))}))
		_, err := io.WriteString(archive, files[name])
		expect.OK(t, err)
	}
	expect.OK(t, archive.Close())
	return packed.String()
}

func tarGzOf(t *testing.T, files map[string]string) string {
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	_, err := io.WriteString(zipped, tarOf(t, files))
	expect.OK(t, errors.Join(err, zipped.Close()))
	return packed.String()
}

func zipOf(t *testing.T, files map[string]string) string {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	for name, content := range files {
		member, err := archive.Create(name)
		expect.OK(t, err)
		_, err = io.WriteString(member, content)
		expect.OK(t, err)
	}
	expect.OK(t, archive.Close())
	return packed.String()
}

// publish fills a folder with an index of chat, for this platform and another.
func publish(t *testing.T, dir string, versions ...string) string {
	offered := index{Format: 1, Plugins: map[string][]release{}}
	for _, version := range versions {
		one := release{Version: version, Platforms: map[string]download{}}
		for platform, binary := range map[string]string{thisPlatform: stub("chat", version), otherPlatform: "foreign " + version} {
			name, archive := "chat_"+version+"_"+filepath.Dir(platform)+".tar.gz", tarGzOf(t, map[string]string{"terrace-plugin-chat": binary})
			writeBinary(t, dir, name, archive)
			one.Platforms[platform] = download{name, sum(archive)}
		}
		offered.Plugins["chat"] = append(offered.Plugins["chat"], one)
	}
	content, err := json.Marshal(offered)
	expect.OK(t, err)
	writeBinary(t, dir, indexFile, string(content))
	return dir
}

func install(t *testing.T, options Options, what, checksum string) string {
	t.Helper()
	outcomes, err := newHost(t, options).Installs.Install(t.Context(), what, checksum)
	expect.OK(t, err)
	return summary(outcomes)
}

func summary(outcomes []Outcome) string {
	var lines []string
	for _, outcome := range outcomes {
		lines = append(lines, outcome.Name+" "+outcome.Version+" "+outcome.Status)
	}
	slices.Sort(lines)
	return strings.Join(lines, ", ")
}

func wantText(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func wantNothingInstalled(t *testing.T, home string) {
	t.Helper()
	if left, _ := os.ReadDir(filepath.Join(home, "plugins")); len(left) > 0 {
		t.Errorf("the plugin folder holds %v", left)
	}
}

func TestInstallAFileSideBySideAndRemoveIt(t *testing.T) {
	options, files := Options{Home: t.TempDir()}, t.TempDir()
	wantText(t, install(t, options, writeBinary(t, files, "any.name", stub("chat", "1.0.0")), ""), "chat 1.0.0 installed")
	second := writeBinary(t, files, "second", stub("chat", "2.0.0"))
	wantText(t, install(t, options, second, sum(stub("chat", "2.0.0"))), "chat 2.0.0 installed")
	wantText(t, install(t, options, second, ""), "chat 2.0.0 unchanged")
	wantText(t, install(t, options, writeBinary(t, files, "rebuilt", stub("chat", "2.0.0")+"\n"), ""), "chat 2.0.0 replaced")
	wantChosen(t, options, "2.0.0")

	host := newHost(t, options)
	for _, step := range [][2]string{{"chat@2.0.0", "chat 2.0.0 removed"}, {"chat", "chat 1.0.0 removed"}} {
		removed, err := host.Installs.Remove(step[0])
		expect.OK(t, err)
		wantText(t, summary(removed), step[1])
	}
	wantNothingInstalled(t, options.Home)
	_, err := host.Installs.Remove("chat")
	wantMessage(t, err, "chat is not installed")
	_, err = host.Installs.Remove("..")
	wantMessage(t, err, "no plugin name")
}

func TestInstallArchives(t *testing.T) {
	members := map[string]string{"../../bin/terrace-plugin-chat": stub("chat", "1.0.0"), "terrace-plugin-mail": stub("mail", "3.0.0"), "terrace-plugin-chat.md": "text", "terrace": "host"}
	for _, pack := range []func(*testing.T, map[string]string) string{tarOf, tarGzOf, zipOf} {
		options := Options{Home: t.TempDir()}
		wantText(t, install(t, options, writeBinary(t, t.TempDir(), "release", pack(t, members)), ""), "chat 1.0.0 installed, mail 3.0.0 installed")
		wantChosen(t, options, "1.0.0")
	}
}

func TestABadInstallChangesNothing(t *testing.T) {
	good := tarGzOf(t, map[string]string{"terrace-plugin-chat": stub("chat", "1.0.0")})
	for content, phrase := range map[string]string{
		"":                 "cannot be started",
		good[:len(good)-6]: "unpack",
		zipOf(t, map[string]string{"README": "text"}):           "holds no file called terrace-plugin-NAME",
		strings.Replace(stub("chat", "1.0.0"), "[1]", "[9]", 1): "upgrade terrace",
		stub("../escape", "1.0.0"):                              "no plugin name",
		tarOf(t, map[string]string{"terrace-plugin-chat": stub("chat", "1.0.0"), "terrace-plugin-zz": "broken"}): "plugin zz",
	} {
		home := t.TempDir()
		_, err := newHost(t, Options{Home: home}).Installs.Install(t.Context(), writeBinary(t, t.TempDir(), "download", content), "")
		wantMessage(t, err, phrase)
		wantNothingInstalled(t, home)
	}
}

func TestInstallAURL(t *testing.T) {
	testkit.Slow(t)
	binary, files := stub("chat", "1.0.0"), http.NewServeMux()
	files.HandleFunc("/chat", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, binary) })
	files.HandleFunc("/stalls", func(_ http.ResponseWriter, request *http.Request) { <-request.Context().Done() })
	url, ca := serveTLS(t, files)
	var progress bytes.Buffer
	options, wantNoRun := Options{Home: t.TempDir(), CACertificates: ca, Progress: &progress, Timeout: shortTimeout}, watchRuns(t)
	withSecret := strings.Replace(url, "//", "//user:s3cret@", 1)
	for _, refused := range [][3]string{
		{url + "/chat", "", "--sha256"},
		{url + "/chat", "abc", "64 hexadecimal digits"},
		{url + "/chat", sum("other"), "wrong checksum"},
		{withSecret + "/none?token=s3cret", sum(binary), "404"},
		{withSecret + "/stalls?token=s3cret", sum(binary), "stopped answering"},
	} {
		_, err := newHost(t, options).Installs.Install(t.Context(), refused[0], refused[1])
		wantMessage(t, err, refused[2])
		if strings.Contains(err.Error(), "s3cret") {
			t.Errorf("got %v", err)
		}
	}
	_, err := newHost(t, Options{Home: options.Home}).Installs.Install(t.Context(), url+"/chat", sum(binary))
	wantMessage(t, err, "certificate")
	wantNoRun()
	wantNothingInstalled(t, options.Home)

	progress.Reset()
	wantText(t, install(t, options, withSecret+"/chat", "sha256:"+strings.ToUpper(sum(binary))), "chat 1.0.0 installed")
	wantText(t, readRecord(wantChosen(t, options, "1.0.0").found.path).Origin, url+"/chat")
	if !strings.HasPrefix(progress.String(), "downloading "+url+"/chat\n") || !strings.HasSuffix(progress.String(), "done\n") {
		t.Errorf("progress: %q", &progress)
	}
}

func TestPlainHTTPIsSecureOnlyOnThisMachine(t *testing.T) {
	for url, want := range map[string]bool{"http://plugins.test/x": false, "http://127.0.0.1.test/x": false, "http://127.0.0.1:1/x": true, "https://plugins.test/x": true, "x": true} {
		if parsed, err := parseLocation(url); err != nil || parsed.isSecure() != want {
			t.Errorf("%s: %v", url, err)
		}
	}
}

func TestInstallFromAnIndex(t *testing.T) {
	dir := publish(t, t.TempDir(), "1.2.0", "1.10.0", "2.0.0", "3.0.0-rc.1")
	url, ca := serveTLS(t, http.FileServer(http.Dir(dir)))
	for _, where := range []string{dir, filepath.Join(dir, indexFile), url, url + "/" + indexFile} {
		options := Options{Home: t.TempDir(), Index: where, CACertificates: ca}
		for what, want := range map[string]string{"chat": "2.0.0", "chat@~> 1.2": "1.10.0", "chat@1.2.0": "1.2.0", "chat@3.0.0-rc.1": "3.0.0-rc.1"} {
			wantText(t, install(t, options, what, ""), "chat "+want+" installed")
		}
	}
	for what, phrase := range map[string]string{"chatt": `did you mean "chat"?`, "chat@4": "it has 3.0.0-rc.1, 2.0.0", "chat@soon": "no version constraint"} {
		_, err := newHost(t, Options{Home: t.TempDir(), Index: dir}).Installs.Install(t.Context(), what, "")
		wantMessage(t, err, phrase)
	}
	_, err := newHost(t, Options{Home: t.TempDir()}).Installs.Install(t.Context(), "chat", "")
	wantMessage(t, err, "--plugin-index")
}

func TestABadIndex(t *testing.T) {
	entry := func(version, more, checksum string) string {
		return fmt.Sprintf(`{"format": 1, "plugins": {"chat": [{"version": %q, %s "platforms": {%q: {"url": "chat", "sha256": %q}}}]}}`, version, more, thisPlatform, checksum)
	}
	good := sum(stub("chat", "1.0.0"))
	for content, phrase := range map[string]string{
		"{\n\"format\": 1,\n}":                    "index.json:3: the index is not JSON",
		"{\"format\": 1,\n\"plugins\": []}":       "index.json:2: a JSON array is out of place",
		`{"format": 2, "plugins": []}`:            "upgrade terrace",
		`{}`:                                      "no plugin index",
		entry("v1", "", good):                     "no plugin version",
		entry("1.0.0", "", ""):                    "needs a url and a sha256",
		entry("1.0.0", "", sum("other")):          "wrong checksum",
		entry("1.1.0", "", good):                  "calls itself chat 1.0.0",
		entry("1.0.0", `"protocols": [2],`, good): "speaks protocol [2]",
	} {
		options := Options{Home: t.TempDir(), Index: t.TempDir()}
		writeBinary(t, options.Index, indexFile, content)
		writeBinary(t, options.Index, "chat", stub("chat", "1.0.0"))
		_, err := newHost(t, options).Installs.Install(t.Context(), "chat", "")
		wantMessage(t, err, phrase)
		wantNothingInstalled(t, options.Home)
	}
}

func TestInstallsCanRace(t *testing.T) {
	options := Options{Home: t.TempDir(), Index: publish(t, t.TempDir(), "1.0.0")}
	var installs sync.WaitGroup
	for range 8 {
		host := newHost(t, options)
		installs.Go(func() {
			if _, err := host.Installs.Install(t.Context(), "chat", ""); err != nil {
				t.Error(err)
			}
		})
	}
	installs.Wait()
	wantText(t, summary(newHost(t, options).Installs.Verify(nil)), "chat 1.0.0 ok")
}
