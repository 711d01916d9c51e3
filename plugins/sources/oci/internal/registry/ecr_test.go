package registry

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"oras.land/oras-go/v2/registry"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

// Only the search for a login runs, so no request goes to the hosts that are named.
func TestPrivateECRGetsANewPasswordEachTimeItAsks(t *testing.T) {
	tokens := 0
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		expect.Text(t, "the signature", request.Header.Get("Authorization"), "AKIATEST/", "/eu-north-1/ecr/")
		tokens++
		fmt.Fprintf(w, `{"authorizationData": [{"authorizationToken": %q}]}`, base64.StdEncoding.EncodeToString(fmt.Append(nil, "AWS:password-", tokens)))
	}))
	defer service.Close()
	for name, value := range map[string]string{
		"HOME": t.TempDir(), "DOCKER_CONFIG": "", "REGISTRY_AUTH_FILE": "", "XDG_RUNTIME_DIR": "", "XDG_CONFIG_HOME": "",
		"AWS_ENDPOINT_URL_ECR": service.URL, "AWS_ACCESS_KEY_ID": "AKIATEST", "AWS_SECRET_ACCESS_KEY": "test", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
	password := func(host string, config sdk.SourceConfig) string {
		l, err := newLogin(registry.Reference{Registry: host, Repository: "modules"}, config)
		expect.OK(t, err)
		found, err := l.credential(t.Context(), host)
		expect.OK(t, err)
		return found.Password
	}
	const host = "123456789012.dkr.ecr.eu-north-1.amazonaws.com"
	expect.Equal(t, "the first", password(host, sdk.SourceConfig{}), "password-1")
	expect.Equal(t, "the second", password(host, sdk.SourceConfig{}), "password-2")
	expect.Equal(t, "one that is given", password(host, sdk.SourceConfig{Username: "AWS", Password: "given"}), "given")
	expect.Equal(t, "that of a host with a similar name", password(host+".example.org", sdk.SourceConfig{}), "")
}
