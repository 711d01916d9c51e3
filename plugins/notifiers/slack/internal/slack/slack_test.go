package slack

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace-iac/terrace/internal/testing/notifytest"
	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

const form = `{"token": %q, "channel_id": %q, "api_url": "%s/api"}`

func start(t *testing.T) (*notifytest.Server[notifytest.SlackPost], sdk.Receiver) {
	server := notifytest.Slack(t)
	return server, notifytest.Open(t, Plugin, form, notifytest.SlackToken+"\n", notifytest.SlackChannel, server.URL)
}

func notify(t *testing.T, receiver sdk.Receiver, n sdk.Notification) {
	t.Helper()
	if err := receiver.Notify(t.Context(), n); err != nil {
		t.Fatal(err)
	}
}

func TestConformance(t *testing.T) {
	server := notifytest.Slack(t)
	plugintest.Notifier(t, Plugin, fmt.Appendf(nil, form, notifytest.SlackToken, notifytest.SlackChannel, server.URL), func() []string {
		return notifytest.Each(server.Messages(), notifytest.SlackPost.String)
	})
}

func TestARunHasOneThreadAndWhatMattersShowsInTheChannel(t *testing.T) {
	server, receiver := start(t)
	for _, kind := range []string{"started", "progress", "approvals", "failure"} {
		notify(t, receiver, plugintest.Notification(kind, kind))
	}
	next := plugintest.Notification("started", "another run")
	next.RunID = "another"
	notify(t, receiver, next)
	server.Answer(200, `{"ok": false, "error": "cannot_reply_to_message"}`)
	notify(t, receiver, next)

	root := server.Messages()[0].TS
	got := notifytest.Each(server.Messages(), func(p notifytest.SlackPost) string { return fmt.Sprint(p.Thread, " ", p.Broadcast) })
	if diff := cmp.Diff([]string{" false", root + " false", root + " true", root + " true", " false", " false"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnApprovalKeepsItsCommandAndLinkHoweverLongItIs(t *testing.T) {
	server, receiver := start(t)
	n := plugintest.Notification("approvals", "step network waits for approval: 1 to replace\n"+strings.Repeat("destroy a[\"<&>\"]\n", 9000))
	notify(t, receiver, n)
	blocks := server.Messages()[0].Blocks
	blocks[2] = "details"
	want := []string{
		"from plugintest", ":raised_hand: *step network waits for approval: 1 to replace*", "details", "```\n" + n.ApproveCommand + "\n```",
		"<https://example.org/jobs?id=1&amp;tab=log|Open the job>", "terrace run · dev · aws · 123456789012 · eu-north-1",
	}
	if diff := cmp.Diff(want, blocks); diff != "" {
		t.Error(diff)
	}
}

func TestOnlyTheContextCanMention(t *testing.T) {
	server, receiver := start(t)
	n := plugintest.Notification("failure", "failed <!channel>\n``` <!channel> <https://example.org|click> & <@U1>")
	n.Context, n.Account = "<!here>", "<!everyone>"
	notify(t, receiver, n)
	post := server.Messages()[0].String()
	if rest := strings.ReplaceAll(post, "<!here>", ""); strings.Count(post, "<!here>") != 2 || strings.ContainsAny(rest, "<>") || strings.Count(rest, "```") != 2 {
		t.Errorf("markup is live in %q", post)
	}
	if !strings.Contains(post, "&lt;!channel&gt; &lt;https://example.org|click&gt; &amp; &lt;@U1&gt;") {
		t.Errorf("the error is not kept as text in %q", post)
	}
}

func TestFailures(t *testing.T) {
	server, receiver := start(t)
	refusal := func(code string) string { return fmt.Sprintf(`{"ok": false, "error": %q}`, code) }
	notifytest.Fails(t, server, receiver, []notifytest.Failure{
		{Status: 200, Body: refusal("not_in_channel"), Says: "not_in_channel; invite the app"},
		{Status: 200, Body: refusal("msg_too_long"), Says: "msg_too_long"},
		{Status: 200, Body: refusal("bad token " + notifytest.SlackToken), Says: "was refused"},
		{Status: 200, Body: refusal("internal_error"), Says: "internal_error", Retried: true},
		{Status: 200, Body: `{"ok": false}`, Says: "not Slack's"},
		{Status: 200, Body: "<html>", Says: "post to Slack"},
		{Status: 429, RetryAfter: "30", Says: "429", Retried: true, After: 30 * time.Second},
		{Status: 503, Body: "<html>planted</html>", Says: "503", Retried: true},
		{Status: 302, Says: "redirects"},
	}...)
	wrong := notifytest.Open(t, Plugin, form, "xoxb-planted-wrong", notifytest.SlackChannel, server.URL)
	if err := wrong.Notify(t.Context(), plugintest.Notification("test", "text")); fmt.Sprint(err) != "the message was refused with invalid_auth; check the token" {
		t.Errorf("a wrong token gave %v", err)
	}
}

func TestBadSettings(t *testing.T) {
	notifytest.Refuses(t, Plugin, map[string]string{
		`{"channel_id": "C1"}`:                                                          "token: is missing",
		`{"token": "planted", "channel_id": null}`:                                      "channel_id: is missing",
		`{"token": "planted\nx", "channel_id": "C1"}`:                                   "token: is more than one line",
		`{"token": "planted", "channel_id": "C1", "api_url": "http://example.org/api"}`: "api_url: would send a credential in the clear",
	})
}
