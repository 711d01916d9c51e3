package registrytest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

var repositoryInPath = regexp.MustCompile(`^/v2/(.+?)/(?:manifests|blobs|tags|referrers)/`)

func (r *Registry) hasLogin(request *http.Request) bool {
	username, password, _ := request.BasicAuth()
	return username == Username && (password == Password || slices.Contains(r.options.Passwords, password))
}

func refuse(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusUnauthorized)
	fmt.Fprint(w, `{"errors": [{"code": "UNAUTHORIZED", "message": "authentication required"}]}`)
}

// admit challenges a request whose token lacks its repository or its action.
func (r *Registry) admit(w http.ResponseWriter, request *http.Request) bool {
	challenge, admitted := `Basic realm="registry"`, r.hasLogin(request)
	if !r.options.Basic {
		r.mu.Lock()
		granted, known := r.grants[strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")]
		r.mu.Unlock()
		challenge, admitted = fmt.Sprintf(`Bearer realm=%q,service="registry"`, r.realm), known
		if match := repositoryInPath.FindStringSubmatch(request.URL.Path); match != nil {
			scope := "repository:" + match[1] + ":push"
			if request.Method == http.MethodGet || request.Method == http.MethodHead {
				scope = "repository:" + match[1] + ":pull"
			}
			challenge, admitted = fmt.Sprintf("%s,scope=%q", challenge, scope), slices.Contains(granted, scope)
		}
	}
	if !admitted {
		w.Header().Set("WWW-Authenticate", challenge)
		refuse(w)
	}
	return admitted
}

func (r *Registry) serveToken(w http.ResponseWriter, request *http.Request) {
	loggedIn := r.hasLogin(request) || request.PostFormValue("refresh_token") == RefreshToken ||
		request.PostFormValue("username") == Username && request.PostFormValue("password") == Password
	if !loggedIn && (!r.options.Public || request.Header.Get("Authorization") != "") {
		refuse(w)
		return
	}
	_ = request.ParseForm() // A malformed request gets a token for nothing.
	var scopes []string
	for scope := range strings.FieldsSeq(strings.Join(request.Form["scope"], " ")) {
		split := strings.LastIndex(scope, ":") + 1
		for action := range strings.SplitSeq(scope[split:], ",") {
			if loggedIn || action == "pull" {
				scopes = append(scopes, scope[:split]+action)
			}
		}
	}
	token := r.grant(scopes)
	_ = json.NewEncoder(w).Encode(map[string]string{"token": token, "access_token": token})
}

func (r *Registry) grant(scopes []string) string {
	token := rand.Text()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.grants[token] = scopes
	return token
}
