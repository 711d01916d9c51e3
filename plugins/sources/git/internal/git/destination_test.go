package git

import (
	"crypto/ed25519"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/crypto/ssh"

	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

func (s destinationSettings) encode() sdk.Settings {
	encoded, _ := json.Marshal(s)
	return encoded
}

func (s destinationSettings) open(t *testing.T) sdk.Publisher {
	t.Helper()
	opened, err := plugintest.Connect(t, Plugin).Destination.Open(t.Context(), s.encode())
	if err != nil {
		t.Fatal(err)
	}
	return opened
}

func publishFile(t *testing.T, to sdk.Publisher, stage, step, content string) error {
	return to.Publish(t.Context(), stage, []sdk.Folder{{Path: "steps/" + step, Files: []sdk.File{{Path: "main.tf", Content: []byte(content)}}}})
}

// wantOutcome wants no error for an empty phrase.
func wantOutcome(t *testing.T, err error, phrase string) {
	t.Helper()
	if said := fmt.Sprint(err); (err == nil) != (phrase == "") || !strings.Contains(said, phrase) || strings.Contains(said, "planted") {
		t.Errorf("got the error %v, want %q", err, phrase)
	}
}

func wantGit(t *testing.T, repo *gittest.Repo, want string, args ...string) {
	t.Helper()
	if diff := cmp.Diff(want, repo.Git(args...)); diff != "" {
		t.Errorf("git %s (-want +got):\n%s", args, diff)
	}
}

func pemOf(t *testing.T, key ed25519.PrivateKey) string {
	block, err := ssh.MarshalPrivateKey(key, "")
	wantOutcome(t, err, "")
	return string(pem.EncodeToMemory(block))
}

func TestDestinationConformance(t *testing.T) {
	for name, serve := range map[string]func(*gittest.Repo) destinationSettings{
		"https": func(repo *gittest.Repo) destinationSettings {
			url, _ := repo.ServeTLSWith(gittest.RequireBasicAuth("ann", "planted", repo.Handler()))
			return destinationSettings{URL: url, Username: "ann", Password: "planted\n", Insecure: true}
		},
		"ssh": func(repo *gittest.Repo) destinationSettings {
			served := repo.ServeSSH()
			return destinationSettings{URL: served.URL + ".git", Key: pemOf(t, served.Key), InsecureHostKey: true}
		},
		"file": func(repo *gittest.Repo) destinationSettings { return destinationSettings{URL: "file://" + repo.Dir} },
	} {
		t.Run(name, func(t *testing.T) {
			repo := gittest.NewWritable(t)
			plugintest.Destination(t, Plugin, serve(repo).encode(), func(stage string) map[string][]byte { return repo.Files(stage, "steps") })
			wantGit(t, repo, "README.md", "ls-tree", "--name-only", "master")
			wantGit(t, repo, repo.Git("rev-parse", "master"), "merge-base", "plan", "apply")
			wantGit(t, repo, "", "fsck", "--strict", "--no-dangling")
		})
	}
}

func TestBranchesStartAtTheDefaultOneAndGetACommitForEachChange(t *testing.T) {
	repo := gittest.NewWritable(t)
	repo.Write(map[string]string{"NOTES": "kept", "steps/other/main.tf": "kept"})
	repo.Release("first")
	repo.Release("second")
	to := destinationSettings{URL: repo.ServeHTTP(), AuthorName: "Änn", AuthorEmail: "ann@example.org"}.open(t)
	wantOutcome(t, to.Check(t.Context()), "")
	wantGit(t, repo, "main", "branch", "--format=%(refname:short)")

	script := sdk.Folder{Path: "steps/a", Files: []sdk.File{{Path: "run.sh", Executable: true}, {Path: "vendor/.git/HEAD"}}}
	wantOutcome(t, to.Publish(t.Context(), "plan", []sdk.Folder{script, script}), "")
	wantOutcome(t, publishFile(t, destinationSettings{URL: repo.ServeHTTP()}.open(t), "plan", "b", "one"), "")
	wantOutcome(t, publishFile(t, to, "plan", "b", "one"), "")
	wantGit(t, repo, "Entigo Infralib Agent <no-reply@localhost> Infralib agent updated steps/b files\nÄnn <ann@example.org> Infralib agent updated steps/a files",
		"log", "--format=%an <%ae> %s", "main..plan")
	wantGit(t, repo, "100644 NOTES\n100755 steps/a/run.sh\n100644 steps/b/main.tf\n100644 steps/other/main.tf", "ls-tree", "-r", "--format=%(objectmode) %(path)", "plan")
	wantGit(t, repo, repo.Git("rev-parse", "main"), "rev-parse", "apply")

	repo.Git("branch", "-D", "plan")
	wantOutcome(t, publishFile(t, to, "plan", "b", "two"), "")
	wantGit(t, repo, "steps/b/main.tf", "diff", "--name-only", "main", "plan")
	wantOutcome(t, to.Publish(t.Context(), "plan", []sdk.Folder{{Path: "../out"}}), "is no folder within")
}

func TestAPushThatLosesARaceIsMadeAgain(t *testing.T) {
	repo := gittest.NewWritable(t)
	rival := destinationSettings{URL: repo.ServeHTTP()}.open(t)
	wantOutcome(t, publishFile(t, rival, "plan", "rival", "0"), "")
	pushes := 0
	to := destinationSettings{URL: repo.Serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if strings.HasSuffix(request.URL.Path, "/git-receive-pack") {
			pushes++
			if pushes <= 2 {
				wantOutcome(t, publishFile(t, rival, "plan", "rival", fmt.Sprint(pushes)), "")
			}
		}
		repo.Handler().ServeHTTP(w, request)
	}))}.open(t)
	wantOutcome(t, publishFile(t, to, "plan", "mine", "mine"), "")
	wantGit(t, repo, "2mine", "show", "plan:steps/rival/main.tf", "plan:steps/mine/main.tf")
	wantGit(t, repo, "5", "rev-list", "--count", "plan")
}

func TestSeveralEnvironmentsCanStartOneRepository(t *testing.T) {
	repo := gittest.NewWritable(t)
	url := repo.ServeHTTP()
	var group sync.WaitGroup
	for _, name := range []string{"a", "b", "c"} {
		to := destinationSettings{URL: url, AuthorName: name}.open(t)
		group.Go(func() { wantOutcome(t, publishFile(t, to, "apply", name, name), "") })
	}
	group.Wait()
	wantGit(t, repo, "a\nb\nc", "ls-tree", "--name-only", "apply:steps")
	wantGit(t, repo, repo.Git("rev-parse", "master"), "merge-base", "plan", "apply")
}

func TestRefusalsSayWhatToDo(t *testing.T) {
	repo := gittest.NewWritable(t)
	repo.Write(map[string]string{"steps": "a file"})
	repo.Release("first")
	guarded := repo.ServeBasicAuth("ann", "right")
	untrusted, _ := repo.ServeTLS()
	wantOutcome(t, destinationSettings{URL: guarded, Username: "ann", Password: "planted"}.open(t).Check(t.Context()), "check the username and password")
	wantOutcome(t, destinationSettings{URL: guarded}.open(t).Check(t.Context()), "asks for credentials")
	wantOutcome(t, destinationSettings{URL: untrusted}.open(t).Check(t.Context()), "put the server's CA in ca-certificates/")
	wantOutcome(t, destinationSettings{URL: gittest.New(t).ServeHTTP()}.open(t).Check(t.Context()), "refused access")

	to := destinationSettings{URL: repo.ServeHTTP()}.open(t)
	wantOutcome(t, publishFile(t, to, "plan", "a", "one"), "steps is no folder there")
	repo.Git("branch", "-D", "plan")
	repo.Git("config", "receive.hideRefs", "refs/heads/plan")
	wantOutcome(t, publishFile(t, to, "plan", "a", "one"), "let this login push to the branch plan")
}

func TestSSHChecksBothKeys(t *testing.T) {
	served, other := gittest.NewWritable(t).ServeSSH(), gittest.NewWritable(t).ServeSSH()
	block, err := ssh.MarshalPrivateKeyWithPassphrase(served.Key, "", []byte("planted"))
	wantOutcome(t, err, "")
	locked := destinationSettings{URL: served.URL, Key: string(pem.EncodeToMemory(block)), KeyPassword: "planted"}
	t.Setenv("SSH_AUTH_SOCK", "")
	t.Setenv("HOME", served.Home)
	t.Setenv("SSH_KNOWN_HOSTS", filepath.Join(served.Home, ".ssh", "known_hosts"))
	wantOutcome(t, publishFile(t, locked.open(t), "plan", "a", "one"), "")
	wantOutcome(t, destinationSettings{URL: served.URL, Key: pemOf(t, other.Key)}.open(t).Check(t.Context()), "did not accept the key")

	otherHosts := filepath.Join(other.Home, ".ssh", "known_hosts")
	t.Setenv("SSH_KNOWN_HOSTS", otherHosts)
	wantOutcome(t, locked.open(t).Check(t.Context()), "not in known_hosts")
	line, err := os.ReadFile(otherHosts)
	_, hostKey, _ := strings.Cut(string(line), " ")
	port := strings.TrimSuffix(served.URL[strings.LastIndex(served.URL, ":"):], "/modules")
	wantOutcome(t, errors.Join(err, os.WriteFile(otherHosts, []byte("[127.0.0.1]"+port+" "+hostKey), 0o600)), "")
	wantOutcome(t, locked.open(t).Check(t.Context()), "the host's key differs")

	for phrase, settings := range map[string]destinationSettings{
		"key: has a password":         {URL: served.URL, Key: locked.Key},
		"key_password: does not open": {URL: served.URL, Key: locked.Key, KeyPassword: "planted-wrong"},
		"key: is no private key":      {URL: served.URL, Key: "ssh-ed25519 planted"},
		"key: is for SSH":             {URL: "https://example.org/a", Key: "planted"},
		"author_name: holds <":        {URL: served.URL, AuthorName: "Ann <ann@example.org>"},
		"url: this is no git URL":     {URL: "./planted"},
	} {
		_, err := Plugin.Destination.Open(t.Context(), settings.encode())
		wantOutcome(t, err, phrase)
	}
}
