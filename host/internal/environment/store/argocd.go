package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/sdk"
)

const (
	typeLabel     = "argocd.argoproj.io/secret-type"
	knownHostsMap = "argocd-ssh-known-hosts-cm"
)

var (
	// loginKeys maps Argo CD's keys to those of a credentials Secret.
	loginKeys = map[string]string{"username": "username", "password": "password", "bearerToken": "bearerToken", "sshPrivateKey": "identity"}
	// foreignKeys mark the ways to log in that only Argo CD has.
	foreignKeys  = []string{"githubAppPrivateKey", "tlsClientCertKey", "gcpServiceAccountKey", "useAzureWorkloadIdentity"}
	defaultPorts = map[string]string{"http": ":80", "https": ":443", "ssh": ":22"}
)

// ArgoCDLogin returns what Argo CD has for a repository, under the keys of a
// credentials Secret. It is nil if nothing matches.
func (s *Store) ArgoCDLogin(ctx context.Context, url string) (map[string][]byte, error) {
	if !s.config.Kubernetes {
		return nil, errors.New("useArgoCDRepoCredentials needs a cluster, and Secrets come from the backend here; read them from Argo CD's cluster, or use secretRef")
	}
	namespace, wanted := cmp.Or(s.config.ArgoCDNamespace, "argocd"), normalise(url)
	matches, err := s.matching(ctx, namespace, wanted)
	if err != nil {
		return nil, fmt.Errorf("read Argo CD's credentials: %w", err)
	}
	if len(matches) == 0 {
		return nil, nil
	}
	login, insecure := map[string][]byte{}, false
	// As in Argo CD, a repository without credentials gets those of its prefix.
	for _, match := range matches {
		for theirs, ours := range loginKeys {
			if value := match.Data[theirs]; len(value) > 0 {
				login[ours] = value
			}
		}
		on, _ := strconv.ParseBool(text(match, "insecure"))
		insecure = insecure || on
		if len(login) > 0 {
			break
		}
		if i := slices.IndexFunc(foreignKeys, func(key string) bool { return !slices.Contains([]string{"", "false"}, text(match, key)) }); i >= 0 {
			return nil, fmt.Errorf("%s logs in with %s, which terrace cannot use; give the source a secretRef", Ref{Namespace: namespace, Name: match.Name}, foreignKeys[i])
		}
	}
	s.hide(login)
	switch ssh := strings.HasPrefix(wanted, "ssh://"); {
	case ssh && insecure:
		login["insecureIgnoreHostKey"] = []byte("true")
	case insecure:
		login["insecure"] = []byte("true")
	case ssh:
		hosts, err := s.Read(ctx, Ref{ConfigMap: true, Namespace: namespace, Name: knownHostsMap})
		if err != nil && !errors.Is(err, sdk.ErrNotFound) {
			return nil, err
		}
		if known := hosts["ssh_known_hosts"]; len(known) > 0 {
			login["known_hosts"] = known
		}
	}
	return login, nil
}

// matching returns the repository's own Secret and that of its longest prefix, where they exist.
func (s *Store) matching(ctx context.Context, namespace, wanted string) (matches []sdk.StoredSecret, err error) {
	for _, kind := range []string{"repository", "repo-creds"} {
		all, err := s.logins.Get(kind, func() ([]sdk.StoredSecret, error) {
			reader, err := s.cluster(ctx)
			if err != nil {
				return nil, err
			}
			return reader.Secrets(ctx, namespace, typeLabel, kind)
		})
		if err != nil {
			return nil, err
		}
		address := func(secret sdk.StoredSecret) string { return normalise(text(secret, "url")) }
		fitting := slices.DeleteFunc(slices.Clone(all), func(secret sdk.StoredSecret) bool {
			at := address(secret)
			return at == "" || at != wanted && (kind == "repository" || !strings.HasPrefix(wanted, at+"/"))
		})
		if len(fitting) > 0 {
			matches = append(matches, slices.MinFunc(fitting, func(a, b sdk.StoredSecret) int {
				scoped := func(secret sdk.StoredSecret) int { return min(len(text(secret, "project")), 1) }
				return cmp.Or(len(address(b))-len(address(a)), scoped(a)-scoped(b))
			}))
		}
	}
	return matches, nil
}

func text(secret sdk.StoredSecret, key string) string {
	return strings.TrimSpace(string(secret.Data[key]))
}

// normalise gives all spellings of a repository's URL one form. It is empty for what names no host.
func normalise(address string) string {
	if !strings.Contains(address, "://") && strings.ContainsAny(address, "@:") {
		address = "ssh://" + strings.Replace(address, ":", "/", 1)
	}
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return ""
	}
	host := strings.TrimSuffix(strings.ToLower(parsed.Host), defaultPorts[parsed.Scheme])
	return parsed.Scheme + "://" + host + strings.TrimSuffix(strings.TrimSuffix(path.Clean("/"+parsed.Path), "/"), ".git")
}
