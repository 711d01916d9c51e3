package api

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/terrace-iac/terrace/plugins/notifiers/internal/web"
	"github.com/terrace-iac/terrace/sdk"
)

// renewal is how long before its end a token is replaced, at most.
const renewal = 5 * time.Minute

var oauthErrorCode = regexp.MustCompile(`^[a-z_]{1,32}$`)

type oauthSettings struct {
	ClientID     string   `json:"client_id"`
	ClientSecret string   `json:"client_secret"`
	TokenURL     string   `json:"token_url"`
	Scopes       []string `json:"scopes"`
}

// tokens keeps a client-credentials token. An oauth2.TokenSource would tie
// every renewal to the context of the first call.
type tokens struct {
	config *clientcredentials.Config

	mu    sync.Mutex
	token string
	// renewAt is zero for a token that lasts.
	renewAt time.Time
}

func newTokens(check *web.Checker, s *oauthSettings) *tokens {
	if s == nil {
		return nil
	}
	return &tokens{config: &clientcredentials.Config{
		ClientID:     check.Required(s.ClientID, "give the client's id", "oauth", "client_id"),
		ClientSecret: check.Required(s.ClientSecret, `store it as a parameter, and write client_secret: "{{ .output-custom.api-secret }}"`, "oauth", "client_secret"),
		TokenURL:     check.URL(s.TokenURL, "give the address of the token endpoint", "oauth", "token_url").String(),
		Scopes:       s.Scopes,
	}}
}

func (t *tokens) get(ctx context.Context) (string, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.token != "" && (t.renewAt.IsZero() || time.Now().Before(t.renewAt)) {
		return t.token, nil
	}
	token, err := t.config.Token(context.WithValue(ctx, oauth2.HTTPClient, web.Client))
	if err != nil {
		return "", explainToken(err)
	}
	t.token, t.renewAt = token.AccessToken, token.Expiry
	if !t.renewAt.IsZero() {
		t.renewAt = t.renewAt.Add(-min(renewal, time.Until(token.Expiry)/2))
	}
	return t.token, nil
}

// forget drops the token, and says whether another can be had.
func (t *tokens) forget() bool {
	if t == nil {
		return false
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.token = ""
	return true
}

// explainToken leaves out the answer's body, which the library would quote.
func explainToken(err error) error {
	answer, answered := errors.AsType[*oauth2.RetrieveError](err)
	if !answered {
		return fmt.Errorf("get a token: %w", web.Unanswered(err))
	}
	if later, postponed := errors.AsType[sdk.RetryLater](web.Judge(answer.Response)); postponed {
		return fmt.Errorf("get a token: %w", later)
	}
	cause := fmt.Sprint(answer.Response.StatusCode)
	if oauthErrorCode.MatchString(answer.ErrorCode) {
		cause += " " + answer.ErrorCode
	}
	return fmt.Errorf("%w: the token endpoint answered %s; check the oauth settings", sdk.ErrDenied, cause)
}
