package git

import (
	"cmp"
	"errors"
	"net"
	"os"
	"strings"
	"time"

	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"

	"github.com/terrace-iac/terrace/internal/textfile"
	"github.com/terrace-iac/terrace/sdk"
)

// sshAuth offers keys, and then the password.
type sshAuth struct {
	where              address
	username, password string
	// key, if set, is the only one offered.
	key ssh.Signer
	// anyHost turns off the check of the host's key.
	anyHost bool
	// knownHosts, if set, stands instead of the user's files.
	knownHosts ssh.HostKeyCallback
	// hostKeyKinds makes the server show a key of a kind that knownHosts has.
	hostKeyKinds []string
	dialTimeout  time.Duration
}

func newSSHAuth(where address, login sdk.SSHLogin) (auth sshAuth, err error) {
	auth = sshAuth{where: where, username: where.username, password: where.password, anyHost: login.IgnoreHostKey, dialTimeout: longestSilence}
	if login.Key != "" {
		auth.key, err = ssh.ParsePrivateKey([]byte(login.Key))
		if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked {
			return auth, problemAt("ssh_key", "has a passphrase", "give a key without one, or add it to the SSH agent and leave ssh_key out")
		} else if err != nil {
			return auth, malformedKey("ssh_key")
		}
	}
	if login.KnownHosts != "" {
		err = auth.trust(login.KnownHosts, where)
	}
	return auth, err
}

func malformedKey(name string) sdk.Problems {
	return problemAt(name, "is no private key in PEM form", "give the whole file, from -----BEGIN to -----END, with its line ends")
}

// trust goes through a file, because the parser takes nothing else.
func (a *sshAuth) trust(knownHosts string, where address) error {
	file, err := os.CreateTemp("", "known_hosts")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(textfile.Text(knownHosts))
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	hosts, err := gitssh.NewKnownHostsDb(file.Name())
	if err != nil {
		_, cause, _ := strings.Cut(err.Error(), file.Name()+":")
		return problemAt("known_hosts", "is malformed: "+strings.TrimSpace(cause), "give the lines that ssh-keyscan prints")
	}
	host, port := where.host, cmp.Or(where.port, defaultPorts["ssh"])
	if alias := gitssh.DefaultSSHConfig.Get(host, "Hostname"); alias != "" {
		host, port = alias, cmp.Or(gitssh.DefaultSSHConfig.Get(host, "Port"), port)
	}
	a.knownHosts, a.hostKeyKinds = hosts.HostKeyCallback(), hosts.HostKeyAlgorithms(net.JoinHostPort(host, port))
	return nil
}

func (sshAuth) Name() string   { return "ssh" }
func (sshAuth) String() string { return "ssh" }

func (a sshAuth) user() string {
	return cmp.Or(a.username, gitssh.DefaultSSHConfig.Get(a.where.host, "User"), "git")
}

// ClientConfig may set no host key callback, and go-git then checks the user's known_hosts.
func (a sshAuth) ClientConfig() (*ssh.ClientConfig, error) {
	config := &ssh.ClientConfig{
		User:    a.user(),
		Auth:    []ssh.AuthMethod{ssh.PublicKeys(a.keys()...)},
		Timeout: a.dialTimeout,

		HostKeyCallback:   a.knownHosts,
		HostKeyAlgorithms: a.hostKeyKinds,
	}
	if a.anyHost {
		config.HostKeyCallback = ssh.InsecureIgnoreHostKey()
	}
	if a.password != "" {
		config.Auth = append(config.Auth, ssh.Password(a.password))
	}
	return config, nil
}
