package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/notifytest"
	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

const (
	plainForm = `{"url": "%s/portal/"}`
	oauthForm = `"headers": {"x-tenant": 7, "authorization": "replaced"}, "oauth": {"client_id": "terrace", "client_secret": %q, "token_url": %q, "scopes": ["a", "b"]}`
)

func TestConformance(t *testing.T) {
	server := notifytest.API(t)
	plugintest.Notifier(t, Plugin, fmt.Appendf(nil, plainForm, server.URL), func() []string {
		return notifytest.Each(server.Messages(), func(p notifytest.Post) string { return p.Body })
	})
}

func TestBodies(t *testing.T) {
	const where = `"id":"123456789012","region":"eu-north-1","provider":"AWS"`
	const plan = `"plan":{"imported":0,"added":1,"changed":0,"destroyed":1}`
	server := notifytest.API(t)
	receiver := notifytest.Open(t, Plugin, plainForm, server.URL)
	_, takesLogs := receiver.(sdk.LogReceiver)
	expect.Equal(t, "logs without a wrapper_url", takesLogs, false)
	for _, c := range []struct {
		kind   string
		change func(*sdk.Notification)
		want   string
	}{
		{"modules", func(n *sdk.Notification) { n.Cron = "0 3 * * ? *" },
			`modules ` + where + `,"command":"run","updateSchedule":"0 3 * * ? *","steps":[{"name":"network","type":"terraform","modules":[{"name":"vpc","source":"aws/vpc"}]}]`},
		{"started", func(n *sdk.Notification) { n.Command, n.Cloud = "rollback", "gcloud" },
			`campaign ` + strings.Replace(where, "AWS", "GCLOUD", 1) + `,"status":"started","command":"run"`},
		{"success", func(n *sdk.Notification) { n.Command, n.Status = "update", "skipped" }, `campaign ` + where + `,"status":"skipped","command":"update"`},
		{"failure", func(n *sdk.Notification) { n.Status, n.Error = "interrupted", "a signal" }, `campaign ` + where + `,"status":"terminated","command":"run","error":"a signal"`},
		{"waiting", func(n *sdk.Notification) { n.Error = "it waits" }, `campaign ` + where + `,"status":"terminated","command":"run","error":"it waits"`},
		{"failure", func(n *sdk.Notification) { n.Command = "drift" }, `command_failure ` + where + `,"command":"drift"`},
		{"schedule", func(n *sdk.Notification) { n.Command = "bootstrap" }, `schedule "action":"added","command":"update","schedule":"0 3 * * ? *"`},
		{"sources", func(n *sdk.Notification) {
			n.Outline.Sources[0] = sdk.SourceState{URL: "./x", Version: "local", Forced: true}
		},
			`sources "sources":[{"url":"./x","forcedVersion":"local","releases":[],"modules":[]}]`},
		{"progress", func(n *sdk.Notification) { n.Step, n.Status, n.Release.Index = "", "waiting", 3 },
			`pipeline_state "pipelineIndex":3,"status":"failure","versions":[{"url":"https://example.org/modules","version":"v1.1.0"}]`},
		{"progress", func(n *sdk.Notification) { n.Status, n.State.AppliedAt = "unchanged", time.Unix(0, 0) },
			`step_state "pipelineIndex":1,"status":"success","step":"network","applied_at":"1970-01-01T00:00:00Z",` +
				`"modules":[{"name":"vpc","version":"v1.1.0","applied_version":"v1.1.0","metadata":{"id":"vpc-0a1"}}]`},
		{"progress", func(n *sdk.Notification) { n.Status, n.State = "rejected", nil }, `step_state "pipelineIndex":1,"status":"failure","step":"network","modules":[]`},
		{"approvals", func(n *sdk.Notification) { n.JobURL, n.ApproveCommand = "https://example.org", "terrace approve" },
			`manual_approval "pipelineIndex":1,"name":"dev-network","step":"network",` + plan +
				`,"link":"https://example.org","approveCommand":"terrace approve","removed":["module.vpc.aws_subnet.a"]`},
		{"approvals", func(n *sdk.Notification) { n.Status, n.ApprovedBy = "approved", "ann" }, `approval "pipelineIndex":1,"name":"dev-network","step":"network","approvedBy":"ann"`},
		{"drift", func(*sdk.Notification) {}, `drift ` + where + `,"name":"dev-network","step":"network",` + plan + `,"resources":["module.vpc.aws_subnet.a"]`},
	} {
		n := plugintest.Notification(c.kind, "")
		c.change(&n)
		expect.OK(t, receiver.Notify(t.Context(), n))
		posts := server.Messages()
		post := posts[len(posts)-1]
		kind, rest, _ := strings.Cut(c.want, " ")
		stamp, err := json.Marshal(n.Time)
		expect.OK(t, err)
		expect.Equal(t, c.kind, post.Body, fmt.Sprintf(`{"kind":%q,"notificationId":%q,"timestamp":%s,"context":"from plugintest",%s}`, kind, n.ID, stamp, rest))
		expect.Equal(t, "the campaign", post.Campaign, n.RunID)
	}
}

func TestFailures(t *testing.T) {
	server := notifytest.API(t)
	notifytest.Fails(t, server, notifytest.Open(t, Plugin, plainForm, server.URL), []notifytest.Failure{
		{Status: 204},
		{Status: 400, Body: "planted", Says: "400 Bad Request (to a body of kind campaign)"},
		{Status: 401, Says: "check headers and oauth"},
		{Status: 404, Says: "check url"},
		{Status: 301, Says: "redirects"},
		{Status: 429, RetryAfter: "120", Says: "429", Retried: true, After: 2 * time.Minute},
		{Status: 500, Says: "500", Retried: true},
	}...)
}

func TestATokenIsKeptUntilItIsRefused(t *testing.T) {
	server, tokens := notifytest.API(t), notifytest.Tokens(t, 3600)
	receiver := notifytest.Open(t, Plugin, `{"url": "%s/portal", `+oauthForm+`}`, server.URL, notifytest.ClientSecret+"\n", tokens.URL)
	expect.Equal(t, "requests for a token at Open", tokens.Requests(), 0)
	for i := range 3 {
		if i == 2 {
			server.Answer(401, "")
		}
		expect.OK(t, receiver.Notify(t.Context(), plugintest.Notification("test", "")))
	}
	expect.Equal(t, "headers", notifytest.Each(server.Messages(), func(p notifytest.Post) []string {
		return slices.Concat(p.Header["Authorization"], p.Header["X-Tenant"])
	}),
		[][]string{{"Bearer planted-access-1", "7"}, {"Bearer planted-access-1", "7"}, {"Bearer planted-access-2", "7"}})
	expect.Equal(t, "the scope", tokens.Messages()[0].Scope, "a b")
}

func TestATokenIsRenewedBeforeItEnds(t *testing.T) {
	server := notifytest.Tokens(t, 3600)
	opened, err := Plugin.Notifier.Open(t.Context(), fmt.Appendf(nil, `{"url": %q, `+oauthForm+`}`, server.URL, notifytest.ClientSecret, server.URL))
	expect.OK(t, err)
	kept := opened.(*portal).tokens
	_, err = kept.get(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "the renewal is five minutes early", time.Until(kept.renewAt) <= 55*time.Minute, true)
	kept.renewAt = time.Unix(1, 0)
	token, err := kept.get(t.Context())
	expect.OK(t, err)
	expect.Equal(t, "the token after that", token, "planted-access-2")
}

func TestTokenFailuresQuoteNoSecret(t *testing.T) {
	tokens := notifytest.Tokens(t, 3600)
	receiver := notifytest.Open(t, Plugin, `{"url": %q, `+oauthForm+`}`, tokens.URL, "planted-wrong", tokens.URL)
	expect.Equal(t, "the error", fmt.Sprint(receiver.Notify(t.Context(), plugintest.Notification("test", ""))),
		"denied: the token endpoint answered 401 invalid_client; check the oauth settings")
	tokens.Answer(503, "planted")
	tokens.Answer(503, "planted", "Retry-After", "9")
	later, _ := errors.AsType[sdk.RetryLater](receiver.Notify(t.Context(), plugintest.Notification("test", "")))
	expect.Equal(t, "an outage", later, sdk.RetryLater{Reason: "get a token: the server answered 503 Service Unavailable", After: 9 * time.Second})
}

func TestBadSettings(t *testing.T) {
	phrases := map[string]string{`{"wrapper_url": "example.org"}`: "url: is missing", `{"url": "ftp://planted"}`: "url: is no URL"}
	for more, phrase := range map[string]string{
		`"oauth": {"client_id": "a", "client_secret": "planted"}`:          "oauth.token_url: is missing",
		`"headers": {"a b": "planted"}`:                                    "headers.a b: is no name",
		`"headers": {"a": "planted\nb"}`:                                   "headers.a: holds a line end",
		`"wrapper_url": "https://:1/planted"`:                              "wrapper_url: is no address",
		`"wrapper_url": "example.org", "headers": {"a": "planted \u00e4"}`: "headers.a: cannot be sent to wrapper_url",
	} {
		phrases[`{"url": "https://example.org", `+more+`}`] = phrase
	}
	notifytest.Refuses(t, Plugin, phrases)
}

func TestWrapperAddresses(t *testing.T) {
	for written, want := range map[string]string{
		"example.org": "example.org:443 /", "grpc://example.org:50051/a/b//": "example.org:50051 /a/b/", "http://[::1]/": "[::1]:443 /",
	} {
		opened, err := Plugin.Notifier.Open(t.Context(), fmt.Appendf(nil, `{"url": "https://example.org", "wrapper_url": %q}`, written))
		expect.OK(t, err)
		w := opened.(*wrapper)
		expect.Equal(t, written, fmt.Sprint(w.address, " ", w.method, " ", w.plaintext), want+"wrapper.v1alpha1.WrapperService/StreamLogs false")
	}
}
