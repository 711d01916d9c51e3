package worker

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/source"
	"github.com/terrace-iac/terrace/internal/textfile"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// loginsDir holds what can be lent only as a file.
	loginsDir     = tempDir + "/logins"
	sshConfigFile = loginsDir + "/ssh_config"
	// OpenTofu looks for registryAuthName below runtimeDirName on Linux, beside its CLI config.
	runtimeDirName   = "XDG_RUNTIME_DIR"
	registryAuthName = "containers/auth.json"
)

var plainHost = regexp.MustCompile(`^[\w.:-]+$`)

// lendLogins lets init fetch nested modules from the servers of the step's
// private sources. No login stands in a command line.
func (f *folder) lendLogins(env map[string]string, logins []sdk.Login) error {
	over := func(schemes ...string) []sdk.Login {
		return slices.DeleteFunc(slices.Clone(logins), func(login sdk.Login) bool { return !slices.Contains(schemes, source.ServerOf(login.URL).Scheme) })
	}
	lendToGit(env, over("http", "https"))
	return errors.Join(f.lendToSSH(env, over("ssh")), f.lendToRegistries(env, over("oci")))
}

// scope is the addresses that a login answers for: those that start with prefix.
type scope struct {
	prefix string
	login  sdk.Login
}

// scopesOf gives each server its first login, and after that each repository its own.
func scopesOf(logins []sdk.Login) []scope {
	var servers, repositories []scope
	for _, login := range logins {
		server := source.ServerOf(login.URL)
		root := server.Scheme + "://" + server.Host
		if !slices.ContainsFunc(servers, func(s scope) bool { return s.prefix == root }) {
			servers = append(servers, scope{root, login})
		}
		if parsed, err := url.Parse(strings.TrimPrefix(login.URL, "git::")); err == nil {
			repository := root + strings.TrimSuffix(strings.TrimRight(parsed.EscapedPath(), "/"), ".git")
			repositories = append(repositories, scope{repository, login}, scope{repository + ".git", login})
		}
	}
	return append(servers, repositories...)
}

func lendToGit(env map[string]string, logins []sdk.Login) {
	count, _ := strconv.Atoi(env["GIT_CONFIG_COUNT"])
	set := func(key, value string) {
		env[fmt.Sprint("GIT_CONFIG_KEY_", count)], env[fmt.Sprint("GIT_CONFIG_VALUE_", count)] = key, value
		count++
		env["GIT_CONFIG_COUNT"] = strconv.Itoa(count)
	}
	hasToken := map[source.Server]bool{}
	for i, s := range scopesOf(logins) {
		server := source.ServerOf(s.login.URL)
		// An empty value drops the ones before it.
		if hasToken[server] {
			set("http."+s.prefix+".extraHeader", "")
		}
		switch {
		case s.login.BearerToken != "":
			hasToken[server] = true
			set("http."+s.prefix+".extraHeader", "Authorization: Bearer "+s.login.BearerToken)
			// Git would send the header on to wherever it is redirected.
			set("http."+s.prefix+".followRedirects", "false")
		case s.login.Username != "":
			username, password := fmt.Sprint("TERRACE_GIT_USERNAME_", i), fmt.Sprint("TERRACE_GIT_PASSWORD_", i)
			env[username], env[password] = s.login.Username, s.login.Password
			// The user's own helpers would store the login.
			set("credential."+s.prefix+".helper", "")
			set("credential."+s.prefix+".helper",
				fmt.Sprintf(`!f() { if [ "$1" = get ]; then printf 'username=%%s\npassword=%%s\n' "$%s" "$%s"; fi; }; f`, username, password))
		}
	}
}

// lendToSSH writes a config that has a block for each login, and then includes the user's.
func (f *folder) lendToSSH(env map[string]string, logins []sdk.Login) error {
	var config strings.Builder
	var failures []error
	keep := func(name, content string) (quoted string) {
		// OpenSSH takes a key only with plain line ends, the last one included.
		content = strings.NewReplacer("\r", "", textfile.Mark, "").Replace(textfile.Text(content))
		content = strings.TrimSpace(content) + "\n"
		failures = append(failures, f.write(loginsDir+"/"+name, []byte(content)))
		return `"` + strings.NewReplacer("%", "%%", `"`, `\"`).Replace(f.path(loginsDir+"/"+name)) + `"`
	}
	for i, login := range logins {
		server := url.URL{Host: source.ServerOf(login.URL).Host}
		if login.SSH == (sdk.SSHLogin{}) || !plainHost.MatchString(server.Hostname()) {
			continue
		}
		fmt.Fprintf(&config, "Match originalhost %s exec \"test %%p = %s\"\nBatchMode yes\n", server.Hostname(), cmp.Or(server.Port(), "22"))
		if login.SSH.Key != "" {
			fmt.Fprintf(&config, "IdentitiesOnly yes\nIdentityFile %s\n", keep(fmt.Sprint("key", i), login.SSH.Key))
		}
		if login.SSH.IgnoreHostKey {
			config.WriteString("StrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nGlobalKnownHostsFile /dev/null\n")
		} else if login.SSH.KnownHosts != "" {
			fmt.Fprintf(&config, "StrictHostKeyChecking yes\nUserKnownHostsFile %s\nGlobalKnownHostsFile /dev/null\n", keep(fmt.Sprint("known_hosts", i), login.SSH.KnownHosts))
		}
	}
	if config.Len() == 0 {
		return nil
	}
	config.WriteString("Match all\nInclude ~/.ssh/config\nInclude /etc/ssh/ssh_config\n")
	env["TERRACE_SSH_CONFIG"], env["GIT_SSH_COMMAND"] = f.path(sshConfigFile), cmp.Or(env["GIT_SSH_COMMAND"], "ssh")+` -F "$TERRACE_SSH_CONFIG"`
	return errors.Join(append(failures, f.write(sshConfigFile, []byte(config.String())))...)
}

// lendToRegistries adds to a copy of the user's auth file. A CLI config of
// terrace's would keep OpenTofu from reading the user's.
func (f *folder) lendToRegistries(env map[string]string, logins []sdk.Login) error {
	logins = slices.DeleteFunc(logins, func(login sdk.Login) bool { return login.Username == "" })
	if len(logins) == 0 {
		return nil
	}
	var file struct {
		Auths   map[string]json.RawMessage `json:"auths"`
		Helpers map[string]string          `json:"credHelpers,omitempty"`
	}
	if own, err := os.ReadFile(filepath.Join(env[runtimeDirName], registryAuthName)); err == nil && env[runtimeDirName] != "" {
		_ = json.Unmarshal(own, &file) // OpenTofu could not use a malformed one either.
	}
	if file.Auths == nil {
		file.Auths = map[string]json.RawMessage{}
	}
	for _, s := range scopesOf(logins) {
		pair := base64.StdEncoding.EncodeToString([]byte(s.login.Username + ":" + s.login.Password))
		file.Auths[strings.TrimPrefix(s.prefix, "oci://")] = fmt.Appendf(nil, `{"auth": %q}`, pair)
	}
	return f.writeJSON(loginsDir+"/"+registryAuthName, file)
}

// fetchEnv is only for the commands that fetch modules, since providers need the user's own runtime folder.
func (f *folder) fetchEnv(args []string) []string {
	if len(args) > 0 && (args[0] == "init" || args[0] == "get") && f.exists(loginsDir+"/"+registryAuthName) {
		return []string{runtimeDirName + "=" + f.path(loginsDir)}
	}
	return nil
}
