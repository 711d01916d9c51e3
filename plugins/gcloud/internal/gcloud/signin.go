package gcloud

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"
	"google.golang.org/api/iamcredentials/v1"
	"google.golang.org/api/option"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// impersonateVariable is the one that OpenTofu's backend and Google's provider follow.
	impersonateVariable = "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT"
	tokenPatience       = time.Minute
)

// scopes has the address too, by which GKE and tokeninfo name the caller.
var scopes = []string{"https://www.googleapis.com/auth/cloud-platform", "https://www.googleapis.com/auth/userinfo.email"}

// checkKey returns a key on one line. Other kinds of credentials can name
// programs and addresses, so they are taken only from the machine's own file.
func (e endpoints) checkKey(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	refuse := func(message string) (string, error) {
		return "", sdk.Problems{{
			Path: []string{"google_application_credentials_json"}, Message: message,
			Fix: "give the text of a key file as Google made it, or name a file of any kind in GOOGLE_APPLICATION_CREDENTIALS",
		}}
	}
	var key struct {
		Type     string `json:"type"`
		TokenURI string `json:"token_uri"`
	}
	var line bytes.Buffer
	switch {
	case json.Unmarshal([]byte(text), &key) != nil, json.Compact(&line, []byte(text)) != nil:
		return refuse("the key is not a JSON object")
	case key.Type != "service_account":
		return refuse("the key's type is not service_account")
	case !slices.Contains([]string{"", google.JWTTokenURL, "https://accounts.google.com/o/oauth2/token", e.of("oauth2") + "/token"}, key.TokenURI):
		return refuse("the key's token_uri is not Google's")
	}
	return line.String(), nil
}

// signer knows as whom to act.
type signer struct {
	endpoints
	key, impersonate string
}

// session signs requests.
type session struct {
	tokens oauth2.TokenSource
	// quotaProject pays for a person's calls.
	quotaProject string
}

// signIn returns a session that has a token, and renews it after ctx has ended.
func (s signer) signIn(ctx context.Context) (signed session, err error) {
	lasting := context.WithValue(context.WithoutCancel(ctx), oauth2.HTTPClient, &http.Client{Timeout: tokenPatience})
	var found *google.Credentials
	if s.key != "" {
		found, err = google.CredentialsFromJSONWithType(lasting, []byte(s.key), google.ServiceAccount, scopes...)
	} else {
		found, err = google.FindDefaultCredentials(lasting, scopes...)
	}
	if err == nil {
		var file struct {
			QuotaProject string `json:"quota_project_id"`
		}
		_ = json.Unmarshal(found.JSON, &file) // The metadata server has no file.
		signed = session{found.TokenSource, file.QuotaProject}
	}
	if err == nil && s.impersonate != "" {
		var service *iamcredentials.Service
		service, err = iamcredentials.NewService(lasting, signed.options(s.of("iamcredentials")+"/")...)
		signed = session{tokens: oauth2.ReuseTokenSource(nil, impersonation{service, s.impersonate})}
	}
	if err == nil {
		err = firstToken(ctx, signed.tokens)
	}
	if errors.Is(err, retry.ErrGaveUp) {
		return signed, fmt.Errorf("sign in to Google Cloud: %w", err)
	}
	if err != nil {
		return signed, fmt.Errorf("%w: sign in to Google Cloud: %w\nRun `gcloud auth application-default login`, or give --google-application-credentials-json", sdk.ErrDenied, err)
	}
	return signed, nil
}

// firstToken waits only briefly for a service that does not answer, since the machine may have no network.
func firstToken(ctx context.Context, tokens oauth2.TokenSource) error {
	return retry.Do(ctx, func() error {
		_, err := tokens.Token()
		switch {
		case isBusyTokenService(err):
			return retry.Later(err, askedPause(err))
		case isTransient(err):
			return retry.Briefly(err)
		}
		return err
	})
}

func (s session) options(endpoint string) []option.ClientOption {
	return []option.ClientOption{option.WithHTTPClient(&http.Client{Transport: s}), option.WithEndpoint(endpoint)}
}

func (s session) RoundTrip(request *http.Request) (*http.Response, error) {
	if s.quotaProject != "" {
		request = request.Clone(request.Context())
		request.Header.Set("X-Goog-User-Project", s.quotaProject)
	}
	return (&oauth2.Transport{Source: s.tokens}).RoundTrip(request)
}

type impersonation struct {
	service *iamcredentials.Service
	email   string
}

func (i impersonation) Token() (*oauth2.Token, error) {
	ctx, cancel := context.WithTimeout(context.Background(), tokenPatience)
	defer cancel()
	request := &iamcredentials.GenerateAccessTokenRequest{Scope: scopes}
	made, err := do(ctx, "act as "+i.email, i.service.Projects.ServiceAccounts.GenerateAccessToken("projects/-/serviceAccounts/"+i.email, request))
	if err != nil {
		return nil, err
	}
	expiry, err := time.Parse(time.RFC3339, made.ExpireTime)
	return &oauth2.Token{AccessToken: made.AccessToken, Expiry: expiry}, err
}
