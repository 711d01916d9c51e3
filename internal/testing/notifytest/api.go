package notifytest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// The only client that the token server knows.
const (
	ClientID     = "terrace"
	ClientSecret = "planted-client-secret"
)

// APIPath follows the API server's URL.
const APIPath = "/portal"

var campaignRoute = regexp.MustCompile(`^` + APIPath + `/v1/campaigns/([^/]+)/notifications$`)

// Post is one notification, with the fields that tests look at most.
type Post struct {
	Campaign string      `json:"-"`
	Header   http.Header `json:"-"`
	Body     string      `json:"-"`

	Kind, NotificationID, Status, Step, Error string
	PipelineIndex                             int
}

// Title is a post's kind, and its step and status if it has them.
func (p Post) Title() string {
	return strings.Join(strings.Fields(p.Kind+" "+p.Step+" "+p.Status), " ")
}

// API is a strict portal: it fails the test for a request that the OpenAPI description does not allow.
func API(t testing.TB) *Server[Post] {
	t.Helper()
	description, err := openapi3.NewLoader().LoadFromFile(filepath.Join(testkit.Root(t), "plugins", "notifiers", "api", "openapi.yaml"))
	if err == nil {
		err = description.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	const template = "/v1/campaigns/{campaignId}/notifications"
	item := description.Paths.Value(template)
	return serve(t, func(s *Server[Post], w http.ResponseWriter, request *http.Request) {
		route := campaignRoute.FindStringSubmatch(request.URL.Path)
		if route == nil || request.Method != http.MethodPost {
			http.NotFound(w, request)
			return
		}
		err := openapi3filter.ValidateRequest(request.Context(), &openapi3filter.RequestValidationInput{
			Request: request, PathParams: map[string]string{"campaignId": route[1]},
			Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc},
			Route:   &routers.Route{Spec: description, Path: template, PathItem: item, Method: http.MethodPost, Operation: item.Post},
		})
		body, _ := io.ReadAll(request.Body)
		post := Post{Campaign: route[1], Header: request.Header, Body: string(body)}
		if err != nil || json.Unmarshal(body, &post) != nil {
			t.Errorf("the OpenAPI description does not allow %.500s: %.500v", body, err)
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		s.accepted = append(s.accepted, post)
	})
}

// Grant is one token that was handed out.
type Grant struct{ Token, Scope string }

// Tokens serves the client-credentials grant. It takes the secret as form
// fields only, as some servers do, and its refusals echo the request.
func Tokens(t testing.TB, lifetimeSeconds int) *Server[Grant] {
	return serve(t, func(s *Server[Grant], w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		given := Each([]string{"grant_type", "client_id", "client_secret"}, request.PostFormValue)
		if !slices.Equal(given, []string{"client_credentials", ClientID, ClientSecret}) {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error": "invalid_client", "error_description": %q}`, request.PostForm.Encode())
			return
		}
		grant := Grant{fmt.Sprint("planted-access-", len(s.accepted)+1), request.PostFormValue("scope")}
		s.accepted = append(s.accepted, grant)
		fmt.Fprintf(w, `{"access_token": %q, "token_type": "Bearer", "expires_in": %d}`, grant.Token, lifetimeSeconds)
	})
}
