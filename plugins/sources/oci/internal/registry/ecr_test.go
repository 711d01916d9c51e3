package registry

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"sync/atomic"
	"testing"

	"oras.land/oras-go/v2/registry"

	"github.com/terrace-iac/terrace/internal/retry"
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
	useECRAt(t, service.URL)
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

func useECRAt(t *testing.T, url string) {
	for name, value := range map[string]string{
		"HOME": t.TempDir(), "DOCKER_CONFIG": "", "REGISTRY_AUTH_FILE": "", "XDG_RUNTIME_DIR": "", "XDG_CONFIG_HOME": "",
		"AWS_ENDPOINT_URL_ECR": url, "AWS_ACCESS_KEY_ID": "AKIATEST", "AWS_SECRET_ACCESS_KEY": "test", "AWS_PROFILE": "",
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull, "AWS_EC2_METADATA_DISABLED": "true",
	} {
		t.Setenv(name, value)
	}
}

func TestTheSDKDoesNotRepeatWhatTheRuleGaveUpOn(t *testing.T) {
	var requests atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		requests.Add(1)
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	defer service.Close()
	useECRAt(t, service.URL)
	_, err := signInToECR(t.Context(), "eu-north-1")
	expect.Equal(t, "the end", errors.Is(err, retry.ErrGaveUp), true)
	expect.Equal(t, "requests", requests.Load(), 1)
}

func TestAThrottledOrFailedSignInToECRIsRepeated(t *testing.T) {
	var requests atomic.Int32
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		switch requests.Add(1) {
		case 1:
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"__type": "ThrottlingException"}`)
		case 2:
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			fmt.Fprint(w, `{"authorizationData": [{"authorizationToken": "QVdTOm5ldw=="}]}`)
		}
	}))
	defer service.Close()
	useECRAt(t, service.URL)
	found, err := signInToECR(t.Context(), "eu-north-1")
	expect.OK(t, err)
	expect.Equal(t, "the password", found.Password, "new")
}
