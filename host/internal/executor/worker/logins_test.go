package worker_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/archive"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/sdk"
)

func nestedRepository(t *testing.T) *gittest.Repo {
	repo := gittest.New(t)
	repo.Write(map[string]string{"main.tf": pathOutput})
	repo.Release("v1")
	return repo
}

// newFetchingStep has a module block for each address.
func newFetchingStep(t *testing.T, logins []sdk.Login, addresses ...string) *step {
	s := newStep(t)
	t.Setenv("GIT_ALLOW_PROTOCOL", "http:ssh")
	t.Setenv("SSH_AUTH_SOCK", "")
	var main strings.Builder
	for i, address := range addresses {
		fmt.Fprintf(&main, "module \"m%d\" { source = %q }\n", i, address)
	}
	s.set(main.String())
	s.job.Logins, s.job.Dir = logins, filepath.Join(s.home, "100% work")
	return s
}

func TestLoginsReachNestedModulesOnTheirServer(t *testing.T) {
	testkit.Program(t, "ssh")
	repo := nestedRepository(t)
	basic, overSSH := repo.ServeBasicAuth("robot", "planted-password"), repo.ServeSSH()
	own := repo.Beside("own", nil)
	bearer := repo.Serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasPrefix(request.URL.Path, "/own") {
			gittest.RequireBasicAuth("owner", "planted-own", own).ServeHTTP(w, request)
		} else {
			gittest.RequireBearerToken("planted-token", repo.Handler()).ServeHTTP(w, request)
		}
	}))
	ownURL := strings.TrimSuffix(bearer, "modules") + "own"
	s := newFetchingStep(t, []sdk.Login{
		{URL: basic + "-sibling", Username: "robot", Password: "planted-password"},
		{URL: bearer + "-sibling", BearerToken: "planted-token"},
		{URL: ownURL, Username: "owner", Password: "planted-own"},
		{URL: overSSH.URL + "-sibling", SSH: sdk.SSHLogin{Key: strings.ReplaceAll(strings.TrimSpace(overSSH.KeyFile), "\n", "\r\n"), KnownHosts: overSSH.KnownHosts}},
	}, "git::"+basic, "git::"+bearer, "git::"+ownURL+".git", "git::"+overSSH.URL)

	session, _ := s.planned()
	var saved bytes.Buffer
	expect.OK(t, session.Save(&saved))
	expect.OK(t, session.Close())
	handedOver := t.TempDir()
	expect.OK(t, archive.UnpackFolder(&saved, handedOver))
	for _, dir := range []string{s.job.Dir, handedOver} {
		for _, secret := range []string{"planted", "PRIVATE KEY"} {
			expect.Equal(t, "files that hold "+secret, strings.Join(filesHolding(t, dir, secret), " "), "")
		}
	}
}

func TestLoginsReachNoOtherServer(t *testing.T) {
	testkit.Program(t, "ssh")
	repo := nestedRepository(t)
	elsewhere := repo.Serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if request.Header.Get("Authorization") != "" {
			t.Errorf("%s carried a login", request.URL)
		}
		gittest.RequireBasicAuth("nobody", "", nil).ServeHTTP(w, request)
	}))
	redirect := http.RedirectHandler(elsewhere+"/info/refs?service=git-upload-pack", http.StatusFound)
	basic, bearer, overSSH := repo.Serve(redirect), repo.Serve(redirect), repo.ServeSSH()
	logins := []sdk.Login{
		{URL: basic, Username: "robot", Password: "planted"}, {URL: bearer, BearerToken: "planted"},
		{URL: overSSH.URL, SSH: sdk.SSHLogin{Key: overSSH.KeyFile, KnownHosts: repo.ServeSSH().KnownHosts}},
	}
	for address, phrase := range map[string]string{elsewhere: "Username", basic: "Username", bearer: "302", overSSH.URL: "verification"} {
		s := newFetchingStep(t, logins, "git::"+address)
		_, err := s.tryOpen()
		expect.Error(t, err, phrase)
		expect.OK(t, os.RemoveAll(s.job.Dir))
	}
}
