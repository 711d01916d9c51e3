package gittest

import (
	"bytes"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"path/filepath"
	"strings"
)

// servedName is the path in every URL that this package returns. The servers
// answer there and with .git added, as the big hosts do.
const servedName = "/modules"

// ServeHTTP serves the repository to anybody.
func (r *Repo) ServeHTTP() (url string) { return r.Serve(r.Handler()) }

// ServeBasicAuth serves the repository to one user.
func (r *Repo) ServeBasicAuth(username, password string) (url string) {
	return r.Serve(RequireBasicAuth(username, password, r.Handler()))
}

// ServeTLS serves the repository over HTTPS, with a certificate that only ca vouches for.
func (r *Repo) ServeTLS() (url string, ca []byte) { return r.ServeTLSWith(r.Handler()) }

// ServeTLSWith is ServeTLS for a handler that wraps Handler.
func (r *Repo) ServeTLSWith(handler http.Handler) (url string, ca []byte) {
	server := httptest.NewUnstartedServer(handler)
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Tests fail handshakes on purpose.
	server.StartTLS()
	r.t.Cleanup(server.Close)
	return server.URL + servedName, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// Serve runs a handler that wraps Handler, and returns the repository's URL.
func (r *Repo) Serve(handler http.Handler) (url string) {
	server := httptest.NewServer(handler)
	r.t.Cleanup(server.Close)
	return server.URL + servedName
}

// Handler speaks git's smart HTTP protocol.
func (r *Repo) Handler() http.Handler {
	backend := &cgi.Handler{
		Path: r.git,
		Args: []string{"http-backend"},
		Env:  append(isolatedEnv(), "GIT_PROJECT_ROOT="+filepath.Dir(r.Dir), "GIT_HTTP_EXPORT_ALL=1"),
	}
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		r.requests.Add(1)
		// CGI needs the length of the body up front.
		body, err := io.ReadAll(request.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		request.Body, request.ContentLength, request.TransferEncoding = io.NopCloser(bytes.NewReader(body)), int64(len(body)), nil
		request.URL.Path = strings.Replace(request.URL.Path, servedName+".git/", servedName+"/", 1)
		backend.ServeHTTP(w, request)
	})
}

// Requests counts what Handler has been asked.
func (r *Repo) Requests() int { return int(r.requests.Load()) }

// RequireBasicAuth turns away all but one user.
func RequireBasicAuth(username, password string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if gotName, gotPassword, _ := request.BasicAuth(); gotName != username || gotPassword != password {
			w.Header().Set("WWW-Authenticate", `Basic realm="git"`)
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, request)
	})
}

// RequireBearerToken turns away all who do not send exactly this token.
func RequireBearerToken(token string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if sent := request.Header.Values("Authorization"); len(sent) != 1 || sent[0] != "Bearer "+token {
			http.Error(w, "who are you?", http.StatusUnauthorized)
			return
		}
		next.ServeHTTP(w, request)
	})
}

// Beside is a handler that has another repository under a name, and passes all else to next.
func (r *Repo) Beside(name string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		top, rest, _ := strings.Cut(strings.TrimPrefix(request.URL.Path, "/"), "/")
		if strings.TrimSuffix(top, ".git") != name {
			next.ServeHTTP(w, request)
			return
		}
		request.URL.Path = servedName + "/" + rest
		r.Handler().ServeHTTP(w, request)
	})
}
