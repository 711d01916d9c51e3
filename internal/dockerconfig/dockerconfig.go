// Package dockerconfig reads Docker's config file, so that the host hands on the
// same login that the OCI plugin uses. oras-go finds helpers only in a file on
// disk, knows no login for part of a registry, and quotes a malformed secret.
package dockerconfig

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/internal/textfile"
)

// Hub is the host behind docker.io.
const Hub = "registry-1.docker.io"

// File is a config file. Its methods take a repository as HOST/PATH.
type File struct {
	Auths       map[string]Login  `json:"auths"`
	CredHelpers map[string]string `json:"credHelpers"`
	CredsStore  string            `json:"credsStore"`
}

// Login is an entry of auths.
type Login struct {
	Auth          string `json:"auth"`
	Username      string `json:"username"`
	Password      string `json:"password"`
	IdentityToken string `json:"identitytoken"`
	RegistryToken string `json:"registrytoken"`
}

// Parse never quotes the file.
func Parse(raw []byte) (*File, error) {
	file := &File{}
	raw = bytes.TrimSpace(textfile.Decode(raw))
	if len(raw) > 0 && json.Unmarshal(raw, file) != nil {
		return nil, errors.New("this is not the JSON of a Docker config file")
	}
	return file, nil
}

// Helper names the credential helper to ask first, if there is one.
func (f *File) Helper(repository string) string {
	return cmp.Or(closest(f.CredHelpers, repository), f.CredsStore)
}

// Login returns what the file itself holds, with auth decoded into the username and password.
func (f *File) Login(repository string) (Login, error) {
	login := closest(f.Auths, repository)
	if login.Auth == "" {
		return login, nil
	}
	pair, err := base64.StdEncoding.DecodeString(login.Auth)
	var paired bool
	login.Username, login.Password, paired = strings.Cut(string(pair), ":")
	if err != nil || !paired {
		return Login{}, fmt.Errorf("the auth for %s is not user:password in base64", repository)
	}
	return login, nil
}

// closest returns the entry whose key is the longest start of the repository's name.
func closest[T any](entries map[string]T, repository string) (best T) {
	whole, longest := scopeOf(repository), 0
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if scope := scopeOf(key); len(scope) > longest && strings.HasPrefix(whole, scope) {
			best, longest = entries[key], len(scope)
		}
	}
	return best
}

// scopeOf gives a key one spelling, which ends in a slash. A key that is a URL stands for its whole host.
func scopeOf(key string) string {
	_, rest, isURL := strings.Cut(key, "://")
	if isURL {
		key, _, _ = strings.Cut(rest, "/")
	}
	host, path, _ := strings.Cut(key, "/")
	host = CanonicalHost(host)
	if host == "docker.io" || host == "index.docker.io" {
		host = Hub
	}
	return strings.TrimSuffix(host+"/"+path, "/") + "/"
}

// CanonicalHost gives a registry's host one spelling.
func CanonicalHost(host string) string { return strings.TrimSuffix(strings.ToLower(host), ":443") }
