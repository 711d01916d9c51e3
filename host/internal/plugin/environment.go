package plugin

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/internal/protocol"
	"github.com/terrace-iac/terrace/internal/retry"
)

// basicVariables reach every plugin.
var basicVariables = []string{
	"PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "LANG", "LC_*",
	"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy",
	"SSL_CERT_FILE", "SSL_CERT_DIR", retry.LimitEnv,
}

// handshakeVariables are the host's to set, whatever a plugin declares.
var handshakeVariables = []string{"PLUGIN_*", protocol.Handshake.MagicCookieKey, protocol.LifelineEnv, protocol.CAFileEnv}

// systemCertificateDirs are what setting SSL_CERT_DIR would otherwise hide.
const systemCertificateDirs = "/etc/ssl/certs:/etc/pki/tls/certs"

// hostEnvironment returns the basic and the declared variables of this process.
func hostEnvironment(declared []string) []string {
	allowed := slices.Concat(basicVariables, declared)
	return slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return !matchesAny(name, allowed) || matchesAny(name, handshakeVariables)
	})
}

func matchesAny(name string, patterns []string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		prefix, wild := strings.CutSuffix(pattern, "*")
		return name == pattern || wild && strings.HasPrefix(name, prefix)
	})
}

// trustEnvironment puts the config's roots in the plugin's private folder, and
// returns the variables that lead to them.
func trustEnvironment(roots []byte, privateDir string) ([]string, error) {
	if len(roots) == 0 {
		return nil, nil
	}
	dir := filepath.Join(privateDir, "roots")
	file := filepath.Join(dir, "terrace.pem")
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	return []string{
		protocol.CAFileEnv + "=" + file,
		"SSL_CERT_DIR=" + cmp.Or(os.Getenv("SSL_CERT_DIR"), systemCertificateDirs) + ":" + dir,
	}, os.WriteFile(file, roots, 0o600)
}
