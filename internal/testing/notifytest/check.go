package notifytest

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

// Open opens a notifier through gRPC, with settings that are formatted as by fmt.
func Open(t testing.TB, plugin sdk.Plugin, format string, args ...any) sdk.Receiver {
	t.Helper()
	receiver, err := plugintest.Connect(t, plugin).Notifier.Open(t.Context(), fmt.Appendf(nil, format, args...))
	if err != nil {
		t.Fatal(err)
	}
	return receiver
}

// Refuses wants each of the settings refused with its phrase, and with nothing "planted" quoted.
func Refuses(t testing.TB, plugin sdk.Plugin, phrases map[string]string) {
	t.Helper()
	notifier := plugintest.Connect(t, plugin).Notifier
	for settings, phrase := range phrases {
		_, err := notifier.Open(t.Context(), []byte(settings))
		if _, mistaken := errors.AsType[sdk.Problems](err); !mistaken || !strings.Contains(err.Error(), phrase) || strings.Contains(err.Error(), "planted") {
			t.Errorf("%s: got %v, want a problem with %q", settings, err, phrase)
		}
	}
}

// Failure is a service's answer, and what a notifier must make of it.
type Failure struct {
	Status     int
	Body       string
	RetryAfter string
	// Says is part of the error, and is empty if there must be none.
	Says    string
	Retried bool
	After   time.Duration
}

// Fails has the server give each answer in turn. No error may quote anything "planted".
func Fails[Message any](t testing.TB, server *Server[Message], receiver sdk.Receiver, failures ...Failure) {
	t.Helper()
	for _, f := range failures {
		server.Answer(f.Status, f.Body, "Retry-After", f.RetryAfter, "Date", "Mon, 02 Jan 2006 15:04:05 GMT", "Location", "/elsewhere")
		err := receiver.Notify(t.Context(), plugintest.Notification("failure", "text"))
		later, retried := errors.AsType[sdk.RetryLater](err)
		if said := fmt.Sprint(err); (err == nil) != (f.Says == "") || !strings.Contains(said, f.Says) || strings.Contains(said, "planted") || retried != f.Retried || later.After != f.After {
			t.Errorf("%+v: got the error %#v", f, err)
		}
	}
}
