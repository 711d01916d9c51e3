package argocd

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"hash/fnv"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/compare"
	"github.com/terrace-iac/terrace/plugins/argocd/internal/kube"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	secretTypeLabel = "argocd.argoproj.io/secret-type"
	// Argo CD matches the first by the whole URL, and the second by its start.
	oneRepository    = "repository"
	manyRepositories = "repo-creds"
)

var (
	notAlphanumeric = regexp.MustCompile(`[^a-z0-9]`)
	credentialKeys  = []string{"username", "password", "bearerToken", "sshPrivateKey"}
)

// repository is a Secret that tells Argo CD how to reach a source. Names and
// keys are the Infralib agent's, so that both write the same Secret.
type repository struct {
	name, scope string
	data        map[string]string
	// once is for a Secret that something in the cluster renews.
	once bool
}

func (s *session) repositories() []repository {
	var all []repository
	add := func(r repository) {
		if !slices.ContainsFunc(all, func(other repository) bool { return other.name == r.name }) {
			all = append(all, r)
		}
	}
	registry := map[string]string{"type": "helm", "enableOCI": "true"}
	for _, login := range s.step.Logins {
		data := credentialsOf(login)
		if data == nil {
			continue
		}
		hash := fnv.New32a()
		hash.Write([]byte(login.URL))
		id := fmt.Sprintf("%x", hash.Sum32())
		data["name"] = id
		if address, isOCI := strings.CutPrefix(login.URL, "oci://"); isOCI {
			// Charts lie below the source's URL, so only a match by its start finds them.
			add(repository{name: "repo-" + id, scope: manyRepositories, data: kube.Merged(data, registry, map[string]string{"url": address})})
		} else {
			add(repository{name: "repo-" + id, scope: oneRepository, data: kube.Merged(data, map[string]string{"type": "git", "url": gitURL(login.URL)})})
		}
	}
	for _, w := range s.wanted {
		for _, source := range w.Sources() {
			// With a scheme it is a classic Helm repository, which needs no Secret.
			if source.Chart != "" && !strings.Contains(source.RepoURL, "://") {
				name := "repo-oci-" + slug(source.RepoURL)
				data := kube.Merged(registry, s.ownLogin(source.RepoURL), map[string]string{"name": name, "url": source.RepoURL})
				add(repository{name: name, scope: oneRepository, data: data})
			}
		}
	}
	for _, login := range s.step.Registries {
		data := kube.Merged(registry, map[string]string{"url": login.URL, "username": login.Username, "password": login.Password})
		add(repository{name: cmp.Or(login.Name, "repo-"+slug(login.URL)), scope: manyRepositories, data: data, once: true})
	}
	return all
}

// matchesByPrefix is false for an address that Argo CD cannot parse, such as IP:PORT/PATH.
func matchesByPrefix(address string) bool {
	_, err := url.Parse(address)
	return err == nil || strings.Contains(address, "@")
}

// ownLogin returns the login that a chart repository's own Secret needs, if Argo CD cannot find that of its source.
func (s *session) ownLogin(address string) (credentials map[string]string) {
	if matchesByPrefix(address) {
		return nil
	}
	longest := 0
	for _, login := range s.step.Logins {
		source, isOCI := strings.CutPrefix(strings.TrimRight(login.URL, "/"), "oci://")
		if isOCI && strings.HasPrefix(address+"/", source+"/") && len(source) > longest {
			credentials, longest = credentialsOf(login), len(source)
		}
	}
	return credentials
}

// credentialsOf returns nil for a login that has none.
func credentialsOf(login sdk.Login) map[string]string {
	switch {
	case login.SSH.Key != "":
		// OpenSSH, which Argo CD runs, takes a key only with plain line ends, the last one included.
		key := strings.TrimSpace(strings.ReplaceAll(login.SSH.Key, "\r", "")) + "\n"
		return map[string]string{"sshPrivateKey": key, "insecure": strconv.FormatBool(login.SSH.IgnoreHostKey)}
	case login.BearerToken != "":
		return map[string]string{"bearerToken": login.BearerToken}
	case login.Username != "":
		return map[string]string{"username": login.Username, "password": login.Password}
	}
	return nil
}

func (r repository) hasLogin() bool {
	return slices.ContainsFunc(credentialKeys, func(key string) bool { return r.data[key] != "" })
}

func slug(address string) string {
	return strings.TrimRight(notAlphanumeric.ReplaceAllString(strings.ToLower(address), "-"), "-")
}

// gitURL spells a source as its Applications do.
func gitURL(source string) string {
	source = strings.TrimRight(strings.TrimPrefix(source, "git::"), "/")
	if strings.Contains(source, "dev.azure.com") || strings.Contains(source, ".visualstudio.com") || strings.Contains(source, "/_git/") {
		return source
	}
	if parsed, err := url.Parse(source); err == nil && strings.HasPrefix(parsed.Scheme, "http") {
		parsed.User = nil
		source = parsed.String()
	}
	return strings.TrimSuffix(source, ".git") + ".git"
}

// over returns the Secret as it should be. live may be nil.
func (r repository) over(live *kube.Object, key kube.Key) *kube.Object {
	if live != nil && r.once {
		return live
	}
	secret := kube.NewCore(key)
	if live != nil {
		secret = live.DeepCopy()
	}
	secret.SetLabels(kube.Merged(secret.GetLabels(), map[string]string{secretTypeLabel: r.scope}))
	kube.Annotate(secret, compare.LastApplied, "")
	if r.hasLogin() {
		// Argo CD might prefer a login of another kind that was there before.
		for _, name := range credentialKeys {
			unstructured.RemoveNestedField(secret.Object, "data", name)
		}
	}
	for name, value := range r.data {
		_ = unstructured.SetNestedField(secret.Object, base64.StdEncoding.EncodeToString([]byte(value)), "data", name) // A Secret's data is a map.
	}
	return secret
}

// knownTo says whether a Secret of any name gives Argo CD this login.
func (r repository) knownTo(secret kube.Object) bool {
	stored, _ := kube.View[struct{ Data map[string][]byte }](&secret)
	plain := func(address string) string { return strings.TrimSuffix(strings.ToLower(address), ".git") }
	ours, theirs := plain(r.data["url"]), plain(string(stored.Data["url"]))
	differs := slices.ContainsFunc(credentialKeys, func(key string) bool { return string(stored.Data[key]) != r.data[key] })
	if insecure, stated := r.data["insecure"]; stated && insecure != cmp.Or(string(stored.Data["insecure"]), "false") {
		return false
	}
	return !differs && (ours == theirs || secret.GetLabels()[secretTypeLabel] == manyRepositories && matchesByPrefix(ours) && strings.HasPrefix(ours, theirs))
}

// planRepositories comes last: only a login that Argo CD lacks is a reason to
// apply, and the other Secrets are written when there is one anyway.
func (p *planner) planRepositories(ctx context.Context) error {
	repositories := p.repositories()
	if len(repositories) == 0 {
		return nil
	}
	existing, err := p.client.List(ctx, kube.Secret, p.home, secretTypeLabel)
	if err != nil {
		return err
	}
	if len(p.changes) == 0 && !slices.ContainsFunc(repositories, func(r repository) bool {
		return !r.once && r.hasLogin() && !slices.ContainsFunc(existing, r.knownTo)
	}) {
		return nil
	}
	for _, r := range repositories {
		key := kube.NewKey(kube.Secret, p.home, r.name)
		live, err := p.client.Get(ctx, key)
		if err != nil {
			return err
		}
		difference := compare.Difference{After: compare.Bare(r.over(live, key))}
		if live != nil {
			difference.Before = compare.Bare(live)
		}
		if difference.Differs() {
			p.changes = append(p.changes, changeOf("repository login: "+key.String(), difference))
		}
	}
	return nil
}

func (s *session) writeRepositories(ctx context.Context) error {
	for _, r := range s.repositories() {
		key := kube.NewKey(kube.Secret, s.home, r.name)
		err := kube.Retry(ctx, func() error {
			live, err := s.client.Get(ctx, key)
			if secret := r.over(live, key); err == nil && (compare.Difference{Before: live, After: secret}).Differs() {
				s.say("Writing %s", key)
				return s.client.Put(ctx, secret, kube.Store)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
