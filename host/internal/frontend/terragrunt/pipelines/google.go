package pipelines

import (
	"encoding/json"
	"errors"
	"os"
)

// googleRivals are what the gcs backend, the Google providers and gcloud prefer to a file of default credentials, or add to it.
var googleRivals = []string{
	"GOOGLE_OAUTH_ACCESS_TOKEN", "GOOGLE_CREDENTIALS", "GOOGLE_BACKEND_CREDENTIALS", "GOOGLE_CLOUD_KEYFILE_JSON", "GCLOUD_KEYFILE_JSON",
	"GOOGLE_IMPERSONATE_SERVICE_ACCOUNT", "GOOGLE_BACKEND_IMPERSONATE_SERVICE_ACCOUNT",
	"GOOGLE_APPLICATION_CREDENTIALS", "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE", "CLOUDSDK_AUTH_ACCESS_TOKEN",
}

const googleSuffix = "_GCP"

// externalAccount is the file with which Google's libraries trade tokens by themselves (AIP-4117).
type externalAccount struct {
	Type             string `json:"type"`
	Audience         string `json:"audience"`
	SubjectTokenType string `json:"subject_token_type"`
	TokenURL         string `json:"token_url"`
	ImpersonationURL string `json:"service_account_impersonation_url"`
	Source           struct {
		URL     string            `json:"url"`
		Headers map[string]string `json:"headers"`
		Format  map[string]string `json:"format"`
	} `json:"credential_source"`
}

// purpose has the audience that a provider allows unless it is given a list.
func (o *GoogleOIDC) purpose() purpose {
	return purpose{suffix: googleSuffix, audience: "https://iam.googleapis.com/" + o.Provider.Value}
}

// googleVariables name a file of credentials, and no access token, which nothing would renew.
func (b *broker) googleVariables(auth *Authentication) (map[string]string, error) {
	source, err := b.tokenSource(auth.Google.purpose())
	if err != nil {
		return nil, err
	}
	account := externalAccount{
		Type:             "external_account",
		Audience:         "//iam.googleapis.com/" + auth.Google.Provider.Value,
		SubjectTokenType: "urn:ietf:params:oauth:token-type:jwt",
		TokenURL:         "https://sts.googleapis.com/v1/token",
		ImpersonationURL: "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/" + auth.identity(b.project.Apply).Value + ":generateAccessToken",
	}
	account.Source.URL = source.url
	account.Source.Headers = map[string]string{"Authorization": "Bearer " + source.bearer}
	account.Source.Format = map[string]string{"type": "json", "subject_token_field_name": "value"}
	file, err := os.CreateTemp(b.dir, "google-*.json")
	if err != nil {
		return nil, err
	}
	env := map[string]string{"GOOGLE_APPLICATION_CREDENTIALS": file.Name(), "CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE": file.Name()}
	return env, errors.Join(json.NewEncoder(file).Encode(account), file.Close())
}
