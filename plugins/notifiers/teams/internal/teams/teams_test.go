package teams

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/notifytest"
	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

const form = `{"webhook_url": %q}`

func TestConformance(t *testing.T) {
	server := notifytest.Teams(t)
	plugintest.Notifier(t, Plugin, fmt.Appendf(nil, form, server.URL+notifytest.TeamsPath), func() []string {
		return notifytest.Each(server.Messages(), notifytest.Card.String)
	})
}

func TestACardIsCutToFitAndOnlyItsContextIsMarkdown(t *testing.T) {
	server := notifytest.Teams(t)
	const first, last = "[click](https://example.org) <at>all</at>", "the cause"
	n := plugintest.Notification("approvals", "step network waits\n"+first+strings.Repeat("\n\"", 90_000)+"\n"+last)
	n.Context = "**prod**"
	if err := notifytest.Open(t, Plugin, form, server.URL+notifytest.TeamsPath).Notify(t.Context(), n); err != nil {
		t.Fatal(err)
	}
	card := server.Messages()[0]
	for _, text := range []string{"step network waits", first, last, n.ApproveCommand} {
		if !slices.Contains(card.Plain, text) {
			t.Errorf("the card lacks %q", text)
		}
	}
	if !slices.Equal(card.Markdown, []string{n.Context}) || !slices.Equal(card.Links, []string{n.JobURL}) {
		t.Errorf("the card has the Markdown %q and the links %q", card.Markdown, card.Links)
	}
}

func TestFailures(t *testing.T) {
	server := notifytest.Teams(t)
	notifytest.Fails(t, server, notifytest.Open(t, Plugin, form, server.URL+notifytest.TeamsPath), []notifytest.Failure{
		{Status: 200, Body: `{"from": "the flow's author"}`},
		{Status: 401, Body: notifytest.TeamsPath, Says: "401 Unauthorized; check webhook_url"},
		{Status: 429, RetryAfter: "Mon, 02 Jan 2006 15:04:12 GMT", Says: "429", Retried: true, After: 7 * time.Second},
		{Status: 502, RetryAfter: "-1", Says: "502", Retried: true},
	}...)
	notifytest.Fails(t, server, notifytest.Open(t, Plugin, form, server.URL+"/webhookb2/planted"), []notifytest.Failure{
		{Status: 200, Body: "1"},
		{Status: 200, Body: "Summary or Text is required for planted.", Says: "did not take the card"},
		{Status: 200, Body: "Microsoft Teams endpoint returned HTTP error 429 with ContextId planted", Says: "429", Retried: true},
		{Status: 200, Body: "Microsoft Teams endpoint returned HTTP error 413 with ContextId planted", Says: "413"},
	}...)
}

func TestAServerThatIsGoneIsRetriedWithoutItsURL(t *testing.T) {
	gone := httptest.NewServer(nil)
	gone.Close()
	err := notifytest.Open(t, Plugin, form, gone.URL+notifytest.TeamsPath).Notify(t.Context(), plugintest.Notification("test", "text"))
	if _, retried := errors.AsType[sdk.RetryLater](err); !retried || strings.Contains(err.Error(), "workflows") {
		t.Errorf("got %#v", err)
	}
}

func TestBadSettings(t *testing.T) {
	notifytest.Refuses(t, Plugin, map[string]string{
		`{}`: "webhook_url: is missing",
		`{"webhook_url": "example.org/?sig=planted"}`:        "webhook_url: is no URL",
		`{"webhook_url": "https://exa mple.org/planted"}`:    "webhook_url: is no URL",
		`{"webhook_url": "http://example.org/?sig=planted"}`: "in the clear",
	})
}
