// Package giteatest runs a real git host on loopback: Gitea, with HTTPS, SSH, LFS and an OCI registry.
package giteatest

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/jobtest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// settings turns off all that would leave the machine. It takes the folder, and the ports of HTTPS and SSH.
const settings = `WORK_PATH = %[1]s
[server]
PROTOCOL = https
CERT_FILE = %[1]s/cert.pem
KEY_FILE = %[1]s/key.pem
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]s
ROOT_URL = https://127.0.0.1:%[2]s/
LOCAL_ROOT_URL = https://127.0.0.1:%[2]s/
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = %[3]s
SSH_SERVER_HOST_KEYS = %[1]s/host_key
LFS_START_SERVER = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = MEMORY
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[indexer]
ISSUE_INDEXER_TYPE = db
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Info
logger.router.MODE =
`

// Host is a running Gitea with one user, whose repositories and packages are private.
type Host struct {
	// Address is that of HTTPS, whose certificate is httptest's and is in the file CAFile.
	Address, CAFile string
	// KnownHosts is the line for its SSH server.
	KnownHosts string

	t                  testing.TB
	dir, sshAddress    string
	username, password string
	runsAs             *syscall.Credential
	client             *http.Client
}

// Start returns a host that ends with the test.
func Start(t testing.TB, username, password string) *Host {
	t.Helper()
	program, err := os.ReadFile(testkit.Program(t, "gitea"))
	expect.OK(t, err)
	ports, err := jobtest.FreePorts(2)
	expect.OK(t, err)
	h := &Host{t: t, Address: "127.0.0.1:" + ports[0], sshAddress: "127.0.0.1:" + ports[1], username: username, password: password}
	h.makeFolder()
	h.write("gitea", program)
	h.write("app.ini", fmt.Appendf(nil, settings, h.dir, ports[0], ports[1]))
	h.writeCertificate()
	hostKey, public := newKey(t)
	h.write("host_key", []byte(hostKey))
	h.KnownHosts = knownhosts.Line([]string{h.sshAddress}, public) + "\n"

	server, err := jobtest.ServeAs(h.runsAs, []string{"TMPDIR=/tmp"}, "Starting new Web server", h.path("gitea"), "web", "--config", h.path("app.ini"))
	expect.OK(t, err)
	t.Cleanup(server.Stop)
	h.createUser()
	return h
}

// makeFolder gives it to an ordinary user if this process is root's, since Gitea must not run as root.
func (h *Host) makeFolder() {
	var err error
	h.dir, err = os.MkdirTemp("/tmp", "gitea")
	expect.OK(h.t, err)
	h.t.Cleanup(func() { os.RemoveAll(h.dir) })
	if os.Geteuid() == 0 {
		const nobody = 65534
		h.runsAs = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	h.handOver(h.dir)
}

func (h *Host) handOver(path string) {
	if h.runsAs != nil {
		expect.OK(h.t, os.Chown(path, int(h.runsAs.Uid), int(h.runsAs.Gid)))
	}
}

func (h *Host) path(name string) string { return filepath.Join(h.dir, name) }

func (h *Host) write(name string, content []byte) {
	// A child forked while a program is open for writing would make it fail as "text file busy".
	syscall.ForkLock.Lock()
	err := os.WriteFile(h.path(name), content, 0o700)
	syscall.ForkLock.Unlock()
	expect.OK(h.t, err)
	h.handOver(h.path(name))
}

func (h *Host) writeCertificate() {
	lender := httptest.NewTLSServer(nil)
	defer lender.Close()
	key, err := x509.MarshalPKCS8PrivateKey(lender.TLS.Certificates[0].PrivateKey)
	expect.OK(h.t, err)
	h.write("key.pem", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	h.write("cert.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: lender.Certificate().Raw}))
	h.CAFile, h.client = h.path("cert.pem"), lender.Client()
}

func (h *Host) createUser() {
	cmd := exec.Command(h.path("gitea"), "admin", "user", "create", "--config", h.path("app.ini"),
		"--username", h.username, "--password", h.password, "--email", "user@example.org", "--must-change-password=false")
	cmd.Dir, cmd.Env, cmd.SysProcAttr = h.dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + h.dir}, &syscall.SysProcAttr{Credential: h.runsAs}
	if output, err := cmd.CombinedOutput(); err != nil {
		h.t.Fatalf("create Gitea's user: %v\n%s", err, output)
	}
	// Packages are as visible as their owner.
	h.post("/orgs", map[string]string{"username": Organization, "visibility": "private"})
}

// post uses the API as the user, and returns the answer.
func (h *Host) post(path string, body any) []byte {
	h.t.Helper()
	encoded, err := json.Marshal(body)
	expect.OK(h.t, err)
	request, err := http.NewRequest(http.MethodPost, "https://"+h.Address+"/api/v1"+path, bytes.NewReader(encoded))
	expect.OK(h.t, err)
	request.SetBasicAuth(h.username, h.password)
	request.Header.Set("Content-Type", "application/json")
	response, err := h.client.Do(request)
	expect.OK(h.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	expect.OK(h.t, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		h.t.Fatalf("POST %s: %s\n%s", path, response.Status, answer)
	}
	return answer
}

// Organization owns all repositories and packages.
const Organization = "team"

// NewRepository makes an empty one, and returns its URLs.
func (h *Host) NewRepository(name string) (overHTTPS, overSSH string) {
	h.t.Helper()
	h.post("/orgs/"+Organization+"/repos", map[string]any{"name": name, "private": true})
	path := "/" + Organization + "/" + name
	return "https://" + h.Address + path, "ssh://git@" + h.sshAddress + path
}

// NewToken returns an access token with one scope, such as read:repository.
func (h *Host) NewToken(scope string) string {
	h.t.Helper()
	var token struct{ SHA1 string }
	answer := h.post("/users/"+h.username+"/tokens", map[string]any{"name": scope, "scopes": []string{scope}})
	expect.OK(h.t, json.Unmarshal(answer, &token))
	return token.SHA1
}

// NewDeployKey returns a private key that opens one repository.
func (h *Host) NewDeployKey(repository string, readOnly bool) string {
	h.t.Helper()
	private, public := newKey(h.t)
	h.post("/repos/"+Organization+"/"+repository+"/keys", map[string]any{
		"title": ssh.FingerprintSHA256(public), "key": strings.TrimSpace(string(ssh.MarshalAuthorizedKey(public))), "read_only": readOnly,
	})
	return private
}

// newKey returns a private key as PEM, and its public half.
func newKey(t testing.TB) (string, ssh.PublicKey) {
	public, private, err := ed25519.GenerateKey(nil)
	expect.OK(t, err)
	block, err := ssh.MarshalPrivateKey(private, "")
	expect.OK(t, err)
	parsed, err := ssh.NewPublicKey(public)
	expect.OK(t, err)
	return string(pem.EncodeToMemory(block)), parsed
}
