package pipelines

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

const (
	gitHubTokenURL    = "ACTIONS_ID_TOKEN_REQUEST_URL"
	gitHubTokenBearer = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
	tokenTimeout      = time.Minute
	largestTokenReply = 1 << 20
)

// Tokens gives the CI's OpenID Connect tokens.
type Tokens struct {
	Getenv func(string) string
	// Variable holds a token on GitLab, and Audience is what GitHub is asked for.
	Variable, Audience string
}

// Withhold returns an environment without the means to get a token, with which a unit's code could ask for any role.
func (t Tokens) Withhold(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return name == t.Variable || name == gitHubTokenURL || name == gitHubTokenBearer
	})
}

// Secrets returns what must not be shown.
func (t Tokens) Secrets() []string {
	return []string{t.Getenv(t.Variable), t.Getenv(gitHubTokenBearer)}
}

func (t Tokens) check() error {
	fix := "give --own-credentials to use those of your shell, or put a token in $" + t.Variable
	switch {
	case t.Getenv(t.Variable) != "" || t.Getenv(gitHubTokenURL) != "":
		return nil
	case t.Getenv("GITHUB_EVENT_NAME") != "":
		fix = "give the job the permission `id-token: write`; a pull request from a fork gets no token"
	case t.Getenv("CI_PIPELINE_SOURCE") != "":
		fix = fmt.Sprintf("give the job `id_tokens: {%s: {aud: %s}}`", t.Variable, t.Audience)
	}
	return diag.Errorf(diag.Pos{}, fix, "the units cannot authenticate: there is no OIDC token")
}

// fresh asks GitHub anew each time, because its tokens last only minutes.
func (t Tokens) fresh(ctx context.Context) (string, error) {
	if token := strings.TrimSpace(t.Getenv(t.Variable)); token != "" {
		return token, nil
	}
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.Getenv(gitHubTokenURL), nil)
	if err != nil {
		return "", errors.New("$" + gitHubTokenURL + " is no URL")
	}
	query := request.URL.Query()
	query.Set("audience", t.Audience)
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Authorization", "Bearer "+t.Getenv(gitHubTokenBearer))
	response, err := http.DefaultClient.Do(request)
	if failed := (*url.Error)(nil); errors.As(err, &failed) {
		err = failed.Err
	}
	if err != nil {
		return "", fmt.Errorf("ask GitHub for an OIDC token: %w", err)
	}
	defer response.Body.Close()
	var reply struct{ Value string }
	err = json.NewDecoder(io.LimitReader(response.Body, largestTokenReply)).Decode(&reply)
	if response.StatusCode != http.StatusOK || err != nil || reply.Value == "" {
		return "", fmt.Errorf("GitHub gave no OIDC token (%s); check that the job has the permission `id-token: write`", response.Status)
	}
	return reply.Value, nil
}
