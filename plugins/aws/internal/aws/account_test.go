package aws

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/codebuild"
	"github.com/aws/smithy-go/middleware"

	"github.com/terrace-iac/terrace/internal/retry"
	"github.com/terrace-iac/terrace/internal/testing/awstest"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

// TestMain lets the test binary stand in for the plugin's as a credential_process.
func TestMain(m *testing.M) {
	AnswerCredentialProcess()
	// Loopback bypasses a proxy, so this one gets only requests that would have left the machine.
	fence := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, "a test asked for "+r.Host, http.StatusForbidden)
	}))
	defer fence.Close()
	for name, value := range map[string]string{"HTTP_PROXY": fence.URL, "HTTPS_PROXY": fence.URL, "NO_PROXY": "localhost", retry.LimitEnv: "5s"} {
		if err := os.Setenv(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// account is a test cloud whose administrator this process is. It takes
// seconds to start, so subtests share one, each with a prefix of its own.
type account struct{ *awstest.Cloud }

func newAccount(t *testing.T) account {
	t.Helper()
	cloud := awstest.Start(t)
	useOnly(t, cloud.Env()...)
	return account{cloud}
}

// useOnly replaces all that the SDK would read of this machine.
func useOnly(t *testing.T, variables ...string) {
	for _, pair := range os.Environ() {
		if name, _, _ := strings.Cut(pair, "="); strings.HasPrefix(name, "AWS_") || name == jobVariable {
			t.Setenv(name, "")
		}
	}
	for _, pair := range append([]string{"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_EC2_METADATA_DISABLED=true"}, variables...) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
}

func open(t *testing.T, prefix string) *environment { return openWith(t, prefix, "") }

func openWith(t *testing.T, prefix, settings string) *environment {
	t.Helper()
	opened, err := backend{}.Open(t.Context(), sdk.BackendConfig{Prefix: prefix, Settings: sdk.Settings(settings), Home: t.TempDir()})
	expect.OK(t, err)
	return opened.(*environment)
}

// openAs opens an environment under other credentials, and leaves the administrator's in place.
func openAs(t *testing.T, prefix string, credentials sdk.Credentials) *environment {
	t.Helper()
	for _, variables := range []map[string]string{credentials.Env, credentials.SecretEnv} {
		for name, value := range variables {
			defer t.Setenv(name, os.Getenv(name))
			t.Setenv(name, value)
		}
	}
	return open(t, prefix)
}

// openBefore opens an environment that calls interfere before its first request for a CodeBuild operation.
func openBefore(t *testing.T, prefix, operation string, interfere func()) *environment {
	t.Helper()
	e, once := open(t, prefix), sync.OnceFunc(interfere)
	e.codebuild = codebuild.New(e.codebuild.Options(), codebuild.WithAPIOptions(onAttempt("Interfere", func(ctx context.Context) {
		if middleware.GetOperationName(ctx) == operation {
			once()
		}
	})))
	return e
}

func prepared(t *testing.T, prefix string) *environment {
	t.Helper()
	e := open(t, prefix)
	expect.OK(t, e.Prepare(t.Context(), sdk.Setup{}))
	return e
}

func readyForJobs(t *testing.T, prefix string) *environment {
	t.Helper()
	e := prepared(t, prefix)
	expect.OK(t, e.PrepareJobs(t.Context(), sdk.Setup{}))
	return e
}

// during returns the calls that do makes.
func (a account) during(do func()) []awstest.Call {
	before := len(a.Calls())
	do()
	return a.Calls()[before:]
}

// writes names the operations by which do changes the account. CodeBuild
// throttles, so one that follows itself counts once.
func (a account) writes(do func()) (operations []string) {
	for _, call := range a.during(do) {
		if call.Mutates() {
			operations = append(operations, call.Operation)
		}
	}
	return slices.Compact(operations)
}

// holdings is the part of the inventory whose names start with the prefix.
func (a account) holdings(prefix string) []string {
	return slices.DeleteFunc(a.Inventory(), func(item string) bool { return !strings.Contains(item, " "+prefix+"-") })
}

type change func(sdk.Setup) error

// report runs a change, and returns its operations as "VERB KIND NAME".
func report(t *testing.T, do change, dryRun bool) (lines []string) {
	t.Helper()
	expect.OK(t, do(sdk.Setup{DryRun: dryRun, Report: func(o sdk.Operation) { lines = append(lines, fmt.Sprint(o.Verb, " ", o.Kind, " ", o.Name)) }}))
	return lines
}

// checkChange wants a dry run to foretell the change and write nothing, and a repeat to write nothing.
func (a account) checkChange(t *testing.T, do change, want ...string) {
	t.Helper()
	var told []string
	wantList(t, "the dry run's writes", a.writes(func() { told = report(t, do, true) }))
	wantList(t, "the dry run's report", told, want...)
	wantList(t, "the report", report(t, do, false), want...)
	a.checkSettled(t, do)
}

func (a account) checkSettled(t *testing.T, do change) {
	t.Helper()
	wantList(t, "a repeat's writes", a.writes(func() { expect.OK(t, do(sdk.Setup{})) }))
}

// stumble makes a change fail at each of its writes in turn, and repeats it until it is through.
// It returns the operations that failed, a run of the same as one.
func (a account) stumble(t *testing.T, do change) (failed []string) {
	t.Helper()
	defer a.FailAt(0)
	const mostRepeats = 100
	for repeat := range mostRepeats {
		var err error
		// A repeat gets the write through that failed last, and no further.
		a.FailAt(min(repeat+1, 2))
		calls := a.during(func() { err = do(sdk.Setup{}) })
		i := slices.IndexFunc(calls, func(call awstest.Call) bool { return call.Failed })
		if i < 0 {
			expect.OK(t, err)
			return slices.Compact(failed)
		}
		wantError(t, err, nil, "InjectedFailure")
		failed = append(failed, calls[i].Operation)
	}
	t.Fatalf("the repeats make no progress: %q", failed)
	return nil
}

func put(t *testing.T, e *environment, key, content string) sdk.Object {
	t.Helper()
	object, err := e.Put(t.Context(), key, strings.NewReader(content), sdk.Condition{})
	expect.OK(t, err)
	return object
}

func read(t *testing.T, e *environment, key string) string {
	t.Helper()
	content, _, err := e.Get(t.Context(), key)
	expect.OK(t, err)
	defer content.Close()
	return string(got(io.ReadAll(content))(t))
}

// got takes the two results of a call that must work.
func got[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		expect.OK(t, err)
		return value
	}
}

func errorOf[T any](_ T, err error) error { return err }

// wantError takes nil for an error of any kind.
func wantError(t *testing.T, err, kind error, phrases ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got the error %v, want one of the kind %v with %q", err, kind, phrases)
	}
	wantText(t, err.Error(), phrases...)
}

func wantText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is missing from: %s", phrase, text)
		}
	}
}

func wantList(t *testing.T, what string, list []string, want ...string) {
	t.Helper()
	if !slices.Equal(list, want) {
		t.Errorf("%s:\n got %q\nwant %q", what, list, want)
	}
}
