package gcloud

import (
	"encoding/json"
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"golang.org/x/oauth2/google/externalaccount"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gcloudtest"
	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

// fixture is the environment dev in an empty project, as its owner sees it.
type fixture struct {
	*environment
	t     *testing.T
	cloud *gcloudtest.Cloud
	// variables and given are what open uses.
	variables, given map[string]string
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	cloud := gcloudtest.Start(t)
	f := &fixture{t: t, cloud: cloud, variables: map[string]string{endpointVariable: cloud.URL}, given: map[string]string{
		"project_id": gcloudtest.Project, "location": gcloudtest.Location, "zone": gcloudtest.Zone,
		"google_application_credentials_json": cloud.Key(gcloudtest.Admin),
	}}
	f.environment = got(f.open("dev", nil))(t)
	return f
}

// prepared is a fixture that can start jobs.
func prepared(t *testing.T) *fixture {
	f := newFixture(t)
	expect.OK(t, errors.Join(f.Prepare(t.Context(), sdk.Setup{}), f.PrepareJobs(t.Context(), sdk.Setup{})))
	return f
}

func (f *fixture) backend() backend {
	return backend{getenv: func(name string) string { return f.variables[name] }}
}

func (f *fixture) config(prefix string, changed map[string]string) sdk.BackendConfig {
	given := maps.Clone(f.given)
	maps.Copy(given, changed)
	return sdk.BackendConfig{Prefix: prefix, Settings: got(json.Marshal(given))(f.t)}
}

func (f *fixture) open(prefix string, changed map[string]string) (*environment, error) {
	opened, err := f.backend().Open(f.t.Context(), f.config(prefix, changed))
	if err != nil {
		return nil, err
	}
	return opened.(*environment), nil
}

func (f *fixture) mutations() int {
	return len(slices.DeleteFunc(f.cloud.Calls(), func(call gcloudtest.Call) bool { return !call.Mutates() }))
}

// report runs a call, and returns its operations as "VERB KIND NAME".
func (f *fixture) report(call func(sdk.Setup) error) (done []string) {
	f.t.Helper()
	expect.OK(f.t, call(sdk.Setup{Report: func(o sdk.Operation) {
		done = append(done, string(o.Verb)+" "+o.Kind+" "+strings.Split(o.Name, "@")[0])
	}}))
	return done
}

func got[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		expect.OK(t, err)
		return value
	}
}

// wantError takes a nil kind for any error.
func wantError(t *testing.T, err, kind error, phrase string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got the error %v, want %v with %q", err, kind, phrase)
	}
}

func TestConformance(t *testing.T) {
	f := newFixture(t)
	plugin := Plugin
	plugin.Backend = f.backend()
	plugintest.Backend(t, plugin, f.config("test", nil))
}

func TestABusyTokenServiceIsNoMistakeInTheCredentials(t *testing.T) {
	f := newFixture(t)
	f.cloud.Fail(gcloudtest.SignIn, http.StatusServiceUnavailable)
	got(f.open("dev", nil))(t)
	f.cloud.Fail(gcloudtest.SignIn, http.StatusBadRequest)
	wantError(t, errorOf(f.open("dev", nil)), sdk.ErrDenied, "sign in")
}

func TestATokenServiceOutOfReachIsNoMistakeInTheCredentials(t *testing.T) {
	f := newFixture(t)
	gone := httptest.NewServer(nil)
	gone.Close()
	f.variables[endpointVariable] = gone.URL
	_, err := f.open("dev", map[string]string{keySetting: strings.ReplaceAll(f.given[keySetting], f.cloud.URL, gone.URL)})
	wantError(t, err, retry.ErrGaveUp, "refused")
	expect.Equal(t, "a denial", errors.Is(err, sdk.ErrDenied), false)
}

// The library keeps only the text of these failures, so the test lets it word them.
func TestFailuresOfAFederatedSignInThatPass(t *testing.T) {
	const brokenOff = 0
	for status, passes := range map[int]bool{http.StatusServiceUnavailable: true, brokenOff: true, http.StatusBadRequest: false} {
		service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			switch {
			case request.Method == http.MethodGet:
				_, _ = w.Write([]byte("the CI's token"))
			case status == brokenOff:
				panic(http.ErrAbortHandler)
			default:
				w.WriteHeader(status)
			}
		}))
		t.Cleanup(service.Close)
		tokens := got(externalaccount.NewTokenSource(t.Context(), externalaccount.Config{
			Audience: "pool", SubjectTokenType: "jwt", TokenURL: service.URL, CredentialSource: &externalaccount.CredentialSource{URL: service.URL},
		}))(t)
		err := errorOf(tokens.Token())
		expect.Equal(t, err.Error(), isTransient(err), passes)
	}
}
