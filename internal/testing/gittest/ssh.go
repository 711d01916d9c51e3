package gittest

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	sshserver "github.com/gliderlabs/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"
)

// SSH is a running SSH server, and what a client needs for it.
type SSH struct {
	URL string
	// Home holds .ssh/id_ed25519 and .ssh/known_hosts.
	Home string
	// Key is the only key that the server accepts.
	Key ed25519.PrivateKey
	// KeyFile and KnownHosts are what the files in Home hold.
	KeyFile, KnownHosts string
}

// ServeSSH serves the repository under its name without .git only.
func (r *Repo) ServeSSH() SSH { return r.serveSSH("") }

// ServeStrictSSH is ServeSSH for one user, and judges only the first key that a client offers, as Azure DevOps does.
func (r *Repo) ServeStrictSSH(user string) SSH { return r.serveSSH(user) }

type firstKey struct{}

func (r *Repo) serveSSH(onlyUser string) SSH {
	r.t.Helper()
	_, hostKey := r.newKey()
	userKey, user := r.newKey()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	r.check(err)
	server := &sshserver.Server{
		Handler:     r.runService,
		HostSigners: []sshserver.Signer{hostKey},
		PublicKeyHandler: func(conn sshserver.Context, offered sshserver.PublicKey) bool {
			if conn.Value(firstKey{}) == nil {
				conn.SetValue(firstKey{}, offered)
			}
			if onlyUser != "" && (conn.User() != onlyUser || !sshserver.KeysEqual(offered, conn.Value(firstKey{}).(sshserver.PublicKey))) {
				return false
			}
			return sshserver.KeysEqual(offered, user.PublicKey())
		},
	}
	go func() { _ = server.Serve(listener) }()
	r.t.Cleanup(func() { _ = server.Close() })

	served := SSH{URL: "ssh://git@" + listener.Addr().String() + servedName, Home: r.t.TempDir(), Key: userKey}
	block, err := ssh.MarshalPrivateKey(userKey, "")
	r.check(err)
	served.KeyFile, served.KnownHosts = string(pem.EncodeToMemory(block)), knownhosts.Line([]string{listener.Addr().String()}, hostKey.PublicKey())+"\n"
	dir := filepath.Join(served.Home, ".ssh")
	r.check(os.Mkdir(dir, 0o700))
	r.check(os.WriteFile(filepath.Join(dir, "id_ed25519"), []byte(served.KeyFile), 0o600))
	r.check(os.WriteFile(filepath.Join(dir, "known_hosts"), []byte(served.KnownHosts), 0o600))
	return served
}

func (r *Repo) newKey() (ed25519.PrivateKey, ssh.Signer) {
	_, key, err := ed25519.GenerateKey(nil)
	r.check(err)
	signer, err := ssh.NewSignerFromKey(key)
	r.check(err)
	return key, signer
}

func (r *Repo) runService(session sshserver.Session) {
	words := session.Command()
	if len(words) != 2 || words[0] != "git-upload-pack" && words[0] != "git-receive-pack" || "/"+strings.TrimPrefix(words[1], "/") != servedName {
		fmt.Fprintln(session.Stderr(), "ERROR: Repository not found.")
		_ = session.Exit(1)
		return
	}
	cmd := exec.CommandContext(session.Context(), r.git, strings.TrimPrefix(words[0], "git-"), r.Dir)
	cmd.Env, cmd.Stdout, cmd.Stderr = isolatedEnv(), session, session.Stderr()
	// Not cmd.Stdin, or Run would wait for the client to hang up.
	input, err := cmd.StdinPipe()
	if err == nil {
		go func() {
			_, _ = io.Copy(input, session)
			_ = input.Close()
		}()
		err = cmd.Run()
	}
	if err != nil {
		_ = session.Exit(1)
	}
}
