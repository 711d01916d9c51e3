package plugintest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/sdk"
)

// Notifier checks the plugin's notifier. settings lead to a receiver of the
// test's own, such as an httptest.Server, and delivered returns each message
// that has arrived there, in order and in any encoding that keeps plain words.
func Notifier(t *testing.T, plugin sdk.Plugin, settings sdk.Settings, delivered func() []string) {
	t.Helper()
	notifier := Connect(t, plugin).Notifier
	receiver, err := notifier.Open(t.Context(), settings)
	must(t, err)
	if sent := delivered(); len(sent) > 0 {
		t.Errorf("Open sent %q", sent)
	}
	count := 0
	sample := func(kind, text string) sdk.Notification {
		count++
		return sdk.Notification{
			ID: fmt.Sprint("id-", count), RunID: "run-1", Time: time.Now(), Type: kind, Context: "from plugintest", Command: "run",
			Prefix: "dev", Cloud: "local", Account: "123456789012", Region: "eu-north-1", Step: "network", Status: "applied", Text: text,
		}
	}
	deliver := func(t *testing.T, kind, rest string) {
		t.Helper()
		before, word := len(delivered()), fmt.Sprintf("word%dx", count)
		must(t, receiver.Notify(t.Context(), sample(kind, word+rest)))
		if arrived := strings.Join(delivered()[before:], "\n"); !strings.Contains(arrived, word) {
			t.Errorf("Notify returned, but the text %q has not arrived; got %.200q", word, arrived)
		}
	}

	t.Run("unknown setting", func(t *testing.T) {
		checkRefusesUnknownKey(t, settings, func(bad sdk.Settings) error {
			_, err := notifier.Open(t.Context(), bad)
			return err
		})
	})
	t.Run("every type", func(t *testing.T) {
		for _, kind := range []string{"started", "progress", "approvals", "drift", "success", "failure"} {
			deliver(t, kind, "")
		}
	})
	t.Run("unknown type", func(t *testing.T) { must(t, receiver.Notify(t.Context(), sample("from-a-newer-terrace", "text"))) })
	t.Run("odd text", func(t *testing.T) {
		deliver(t, "failure", " \"quotes\" \\ <b> & *stars*\n\t日本語 \x00\x1b[31m \xff")
	})
	t.Run("long text", func(t *testing.T) { deliver(t, "failure", strings.Repeat(" a long diagnostic\n", 50_000)) })
	t.Run("cancellation", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		wantError(t, "a cancelled Notify", receiver.Notify(ctx, sample("failure", "text")), context.Canceled)
		deliver(t, "failure", "")
	})
}
