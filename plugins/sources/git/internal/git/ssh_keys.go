package git

import (
	"bytes"
	"cmp"
	"errors"
	"net"
	"os"
	"slices"
	"strings"
	"sync"

	gitssh "github.com/go-git/go-git/v5/plumbing/transport/ssh"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

var defaultKeyFiles = []string{"~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"}

// keys returns what to offer, in order. The order counts, because some servers judge only the first.
func (a sshAuth) keys() []ssh.Signer {
	if a.key != nil {
		return []ssh.Signer{a.key}
	}
	held, named := agentKeys(), identityFiles(a.where.host)
	others := held
	if strings.EqualFold(gitssh.DefaultSSHConfig.Get(a.where.host, "IdentitiesOnly"), "yes") {
		others = nil
	}
	keys := slices.Concat(a.readKeys(named, held), others)
	if len(named) == 0 {
		keys = append(keys, a.readKeys(defaultKeyFiles, held)...)
	}
	if a.where.isAzure() || (address{host: a.hostname()}).isAzure() {
		// Azure DevOps takes no other kind.
		keys = slices.DeleteFunc(keys, func(key ssh.Signer) bool { return key.PublicKey().Type() != ssh.KeyAlgoRSA })
	}
	return keys
}

func (a sshAuth) hostname() string {
	return cmp.Or(gitssh.DefaultSSHConfig.Get(a.where.host, "Hostname"), a.where.host)
}

// identityFiles returns those that ~/.ssh/config names for a host.
func identityFiles(host string) []string {
	config, hasLists := gitssh.DefaultSSHConfig.(interface {
		GetAll(alias, key string) []string
	})
	if !hasLists {
		return nil
	}
	const parsersDefault = "~/.ssh/identity"
	return slices.DeleteFunc(slices.Clone(config.GetAll(host, "IdentityFile")), func(file string) bool { return file == parsersDefault })
}

func (a sshAuth) readKeys(files []string, held []ssh.Signer) (keys []ssh.Signer) {
	home, err := os.UserHomeDir()
	if err != nil {
		return nil
	}
	tokens := strings.NewReplacer("%%", "%", "%d", home, "%h", a.hostname(), "%n", a.where.host, "%r", a.user())
	for _, file := range files {
		file = tokens.Replace(strings.Trim(file, `"`))
		if rest, inHome := strings.CutPrefix(file, "~/"); inHome {
			file = home + "/" + rest
		}
		if key := readKey(file, held); key != nil {
			keys = append(keys, key)
		}
	}
	return keys
}

// readKey takes a key with a passphrase, or one of which there is only the public half, from the agent.
// It returns nil if that lacks it too, since there is nobody to ask.
func readKey(file string, held []ssh.Signer) ssh.Signer {
	content, _ := os.ReadFile(file) // Like ssh, carry on without a missing one.
	key, err := ssh.ParsePrivateKey(content)
	if err == nil {
		return key
	}
	var public ssh.PublicKey
	if locked, hasPassphrase := errors.AsType[*ssh.PassphraseMissingError](err); hasPassphrase {
		public = locked.PublicKey
	}
	if public == nil {
		beside, _ := os.ReadFile(strings.TrimSuffix(file, ".pub") + ".pub")
		public, _, _, _, err = ssh.ParseAuthorizedKey(beside)
		if err != nil {
			return nil
		}
	}
	for _, key := range held {
		if bytes.Equal(key.PublicKey().Marshal(), public.Marshal()) {
			return key
		}
	}
	return nil
}

// agents holds one connection for each agent, open for as long as its keys may sign.
var agents sync.Map

func agentKeys() []ssh.Signer {
	socket := os.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return nil
	}
	client, connected := agents.Load(socket)
	if !connected {
		conn, err := net.Dial("unix", socket)
		if err != nil {
			return nil
		}
		client = agent.NewClient(conn)
		agents.Store(socket, client)
	}
	keys, _ := client.(agent.Agent).Signers() // Like ssh, carry on without a broken agent.
	return keys
}
