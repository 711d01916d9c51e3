package apiserver

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// ContextName is the one context of a Kubeconfig.
const ContextName = "kubetest"

// tokens is the API server's webhook for bearer tokens. A token's user is the prefix that it was accepted by.
type tokens struct {
	groups sync.Map // of prefix to group
}

type tokenReview struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Spec       struct {
		Token string `json:"token"`
	} `json:"spec"`
	Status struct {
		Authenticated bool     `json:"authenticated"`
		User          userInfo `json:"user"`
	} `json:"status"`
}

type userInfo struct {
	Username string   `json:"username"`
	Groups   []string `json:"groups"`
}

func (s *tokens) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var review tokenReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	for prefix, group := range s.groups.Range {
		if user := prefix.(string); strings.HasPrefix(review.Spec.Token, user) && len(user) > len(review.Status.User.Username) {
			review.Status.Authenticated, review.Status.User = true, userInfo{Username: user, Groups: []string{group.(string)}}
		}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // The server asks again.
}

// Accept gives all rights to every bearer token that starts with prefix, such as "k8s-aws-v1.".
func (c *Cluster) Accept(prefix string) { c.AcceptAs(prefix, "system:masters") }

// AcceptAs is Accept for a member of a group, which has no rights until a role is bound to it.
func (c *Cluster) AcceptAs(prefix, group string) { c.tokens.groups.Store(prefix, group) }

// Revoke undoes Accept, at once.
func (c *Cluster) Revoke(prefix string) { c.tokens.groups.Delete(prefix) }

// Kubeconfig returns the path of a kubeconfig, whose token is in the file "token" beside it.
func (c *Cluster) Kubeconfig(t testing.TB, token string) string {
	t.Helper()
	dir := t.TempDir()
	path, tokenFile := filepath.Join(dir, "kubeconfig"), filepath.Join(dir, "token")
	check(t, os.WriteFile(tokenFile, []byte(token), 0o600))
	check(t, os.WriteFile(path, kubeconfig(c.Server, c.CA, fmt.Sprintf("{tokenFile: %q}", tokenFile)), 0o600))
	return path
}

func kubeconfig(server string, ca []byte, user string) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: %[1]s
contexts: [{name: %[1]s, context: {cluster: %[1]s, user: %[1]s}}]
clusters: [{name: %[1]s, cluster: {server: %[2]q, certificate-authority-data: %[3]q}}]
users: [{name: %[1]s, user: %[4]s}]
`, ContextName, server, base64.StdEncoding.EncodeToString(ca), user)
}
