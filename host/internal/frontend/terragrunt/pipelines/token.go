package pipelines

import (
	"cmp"
	"context"
	"encoding/base64"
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
	"github.com/terrace-iac/terrace/internal/retry"
)

const (
	gitHubTokenURL    = "ACTIONS_ID_TOKEN_REQUEST_URL"
	gitHubTokenBearer = "ACTIONS_ID_TOKEN_REQUEST_TOKEN"
	// tokenTimeout is for one attempt.
	tokenTimeout      = 15 * time.Second
	largestTokenReply = 1 << 20
)

// Tokens gives the CI's OpenID Connect tokens.
type Tokens struct {
	Getenv func(string) string
	// Variable holds a token on GitLab.
	Variable string
	// Audience, if set, is what GitHub is asked for in place of each cloud's own.
	Audience string
}

// purpose is the cloud that a token is for.
type purpose struct {
	// suffix, after Tokens.Variable, names the variable with a token for this cloud alone.
	suffix   string
	audience string
}

var awsPurpose = purpose{suffix: "_AWS", audience: "sts.amazonaws.com"}

// purposeOf takes a block that trades a token.
func purposeOf(auth *Authentication) purpose {
	switch {
	case auth.Azure != nil:
		return azurePurpose
	case auth.Google != nil:
		return auth.Google.purpose()
	}
	return awsPurpose
}

type tokenReply struct {
	Value string `json:"value"`
}

func (t Tokens) secretVariables() []string {
	return []string{t.Variable, t.Variable + awsPurpose.suffix, t.Variable + azurePurpose.suffix, t.Variable + googleSuffix, gitHubTokenBearer}
}

func (t Tokens) variables() []string { return append(t.secretVariables(), gitHubTokenURL) }

// Withhold returns an environment without the means to get a token, with which a unit's code could ask for any role.
func (t Tokens) Withhold(env []string) []string {
	return slices.DeleteFunc(slices.Clone(env), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains(t.variables(), name)
	})
}

// Secrets returns what must not be shown.
func (t Tokens) Secrets() (secrets []string) {
	for _, name := range t.secretVariables() {
		secrets = append(secrets, strings.TrimSpace(t.Getenv(name)))
	}
	return secrets
}

// fixed returns the token that the job was started with, or "".
func (t Tokens) fixed(use purpose) string {
	return cmp.Or(strings.TrimSpace(t.Getenv(t.Variable+use.suffix)), strings.TrimSpace(t.Getenv(t.Variable)))
}

func (t Tokens) check(use purpose) error {
	fix := "give --own-credentials to use those of your shell, or put a token in $" + t.Variable
	switch {
	case t.fixed(use) != "" || t.Getenv(gitHubTokenURL) != "":
		return nil
	case t.Getenv("GITHUB_EVENT_NAME") != "":
		fix = "give the job the permission `id-token: write`; a pull request from a fork gets no token"
	case t.Getenv("CI_PIPELINE_SOURCE") != "":
		fix = fmt.Sprintf("give the job `id_tokens: {%s: {aud: %q}}`", t.Variable+use.suffix, cmp.Or(t.Audience, use.audience))
	}
	return diag.Errorf(diag.Pos{}, fix, "the units cannot authenticate: there is no OIDC token")
}

// fresh asks GitHub anew each time, because its tokens last only minutes.
func (t Tokens) fresh(ctx context.Context, use purpose) (token string, err error) {
	if err := t.check(use); err != nil {
		return "", err
	}
	if token := t.fixed(use); token != "" {
		return token, nil
	}
	err = retry.Do(ctx, func() (err error) {
		token, err = t.askGitHub(ctx, cmp.Or(t.Audience, use.audience))
		return err
	})
	return token, err
}

func (t Tokens) askGitHub(ctx context.Context, audience string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.Getenv(gitHubTokenURL), nil)
	if err != nil {
		return "", errors.New("$" + gitHubTokenURL + " is no URL")
	}
	query := request.URL.Query()
	query.Set("audience", audience)
	request.URL.RawQuery = query.Encode()
	request.Header.Set("Authorization", "Bearer "+t.Getenv(gitHubTokenBearer))
	response, err := http.DefaultClient.Do(request)
	if failed, hasURL := errors.AsType[*url.Error](err); hasURL {
		err = failed.Err
	}
	if err != nil {
		// The runner has set the address, so even a refused connection is no mistake of the user's.
		return "", retry.Later(fmt.Errorf("ask GitHub for an OIDC token: %w", err), 0)
	}
	defer response.Body.Close()
	if retry.Busy(response.StatusCode) {
		return "", retry.Later(fmt.Errorf("GitHub's service for OIDC tokens answered %s", response.Status), retry.After(response.Header))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, largestTokenReply))
	if err != nil {
		return "", retry.Later(fmt.Errorf("read GitHub's OIDC token: %w", err), 0)
	}
	var reply tokenReply
	if response.StatusCode != http.StatusOK || json.Unmarshal(body, &reply) != nil || reply.Value == "" {
		return "", fmt.Errorf("GitHub gave no OIDC token (%s); check that the job has the permission `id-token: write`", response.Status)
	}
	return reply.Value, nil
}

// describeToken continues a refusal with the claims that a trust policy is about. They are no secret.
func describeToken(token string) string {
	parts := strings.Split(token, ".")
	if len(parts) != 3 {
		return ""
	}
	var claims struct {
		Sub string
		// Aud is a text or a list.
		Aud json.RawMessage
		Exp int64
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[1])
	if err != nil || json.Unmarshal(payload, &claims) != nil {
		return ""
	}
	if end := time.Unix(claims.Exp, 0); claims.Exp != 0 && time.Now().After(end) {
		return fmt.Sprintf("; the token expired at %s: on GitLab it lasts as long as the job's `timeout`, so raise that", end.UTC().Format(time.RFC3339))
	}
	return fmt.Sprintf("; the token has the sub %q and the aud %s", claims.Sub, claims.Aud)
}
