package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/notifytest"
)

const everyMessage = "message_types: [started, success, failure, progress, approvals, drift, modules, sources, schedule]"

// withNotifiers adds the shipped notifiers, and any other packages, to the machine's plugins.
func (w *world) withNotifiers(others ...string) *world {
	for _, name := range []string{"slack", "teams", "api"} {
		others = append(others, fmt.Sprintf("./plugins/notifiers/%s/cmd/terrace-plugin-%[1]s", name))
	}
	for _, pkg := range others {
		w.addToPluginPath(pkg)
	}
	return w
}

// services are the three that the shipped notifiers reach.
type services struct {
	slack *notifytest.Server[notifytest.SlackPost]
	teams *notifytest.Server[notifytest.Card]
	api   *notifytest.Server[notifytest.Post]
}

func newServices(t *testing.T) services {
	s := services{notifytest.Slack(t), notifytest.Teams(t), notifytest.API(t)}
	s.slack.Throttle(4)
	s.teams.Throttle(4)
	return s
}

// config gives the API every type, and the two chats these further keys.
func (s services) config(chatKeys string) string {
	return fmt.Sprintf("notifications:\n  - {name: chat, slack: {token: %s, channel_id: %s, api_url: %q}, %s}\n  - {name: cards, teams: {webhook_url: %q}, %[4]s}\n",
		notifytest.SlackToken, notifytest.SlackChannel, s.slack.URL+"/api/", chatKeys, s.teams.URL+notifytest.TeamsPath) + portalEntry(s.api, "")
}

func portalEntry(api *notifytest.Server[notifytest.Post], keys string) string {
	return fmt.Sprintf("  - {name: portal, %s, api: {url: %q, %s}}", everyMessage, api.URL+notifytest.APIPath, keys)
}

// lastCampaign returns the posts of the latest command.
func lastCampaign(api *notifytest.Server[notifytest.Post]) []notifytest.Post {
	posts := api.Messages()
	if len(posts) == 0 {
		return nil
	}
	last := posts[len(posts)-1].Campaign
	return slices.DeleteFunc(posts, func(p notifytest.Post) bool { return p.Campaign != last })
}

func campaignTitles(api *notifytest.Server[notifytest.Post]) string {
	return strings.Join(notifytest.Each(lastCampaign(api), notifytest.Post.Title), ", ")
}

const campaignOpening = "modules, campaign started, sources, pipeline_state starting, step_state net starting, "

func TestAPortalFollowsRunsAndUpdates(t *testing.T) {
	w, api := newWorld(t).withNotifiers(), notifytest.API(t)
	w.ok("add-custom", "--prefix", "dev", "--cloud", "local", "--key", "token", "--value", "planted-input")
	w.release("v1.1.0", map[string]string{"modules/test/app/agent.yaml": "metadata:\n  in: \"{{ .input.shape }}\"\n  out: \"is {{ .sout.value }} in {{ .step.name }}\"\n" +
		"  secret: \"{{ .sout.token }}/{{ .input.token }}\"\n  broken: \"{{ .sout.nothing }}\"\n  port: 0443\n"})
	configure := func(version string) {
		w.configureWith("    version: "+version+"\nnotifications:\n"+portalEntry(api, ""), step("net", "app", `shape: square, value: b, token: "{{ .output-custom.token }}"`))
	}
	configure("v1.1.0")
	w.ok("run").says("agent.yaml:5", "metadata broken of module m is left out", "{{ .sout.nothing }}")
	expect.Equal(t, "the run", campaignTitles(api), campaignOpening+"step_state net success, pipeline_state success, campaign success")
	posts := lastCampaign(api)
	expect.Text(t, "modules", posts[0].Body, `"provider":"LOCAL","command":"run","steps":[{"name":"net","type":"terraform","modules":[{"name":"m","source":"test/app"}]}]`)
	expect.Text(t, "sources", posts[2].Body, `"version":"v1.1.0","releases":["v1.1.0"],"modules":["test/app"]`)
	expect.Text(t, "the step's end", posts[5].Body, `"applied_at":`,
		`"version":"v1.1.0","applied_version":"v1.1.0","metadata":{"in":"square","out":"is b in net","port":"0443","secret":"(sensitive)/(sensitive)"}`)

	w.ok("update")
	expect.Equal(t, "an update with nothing to do", campaignTitles(api), "modules, campaign started, sources, campaign skipped")

	w.release("v1.2.0", extra("app", "more"))
	w.release("v1.3.0", map[string]string{"README.md": "no module changes"})
	configure("stable")
	w.ok("update")
	expect.Equal(t, "an update", campaignTitles(api), campaignOpening+"step_state net success, pipeline_state success, "+
		"pipeline_state starting, step_state net starting, step_state net skipped, pipeline_state success, campaign success")
	expect.Equal(t, "indexes", notifytest.Each(lastCampaign(api), func(p notifytest.Post) int { return p.PipelineIndex }), []int{0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 0})
}

func TestAnApprovalCanBeGivenFromItsMessage(t *testing.T) {
	w, s := newWorld(t).withNotifiers(), newServices(t)
	w.configureWith(s.config("context: '<!here> prod'"), step("net", "app", "items: 2"))
	w.ok("run")
	expect.Equal(t, "chat messages of a quiet run", s.slack.Requests()+s.teams.Requests(), 0)

	w.configureWith(s.config("context: '<!here> prod'"), step("net", "app", "items: 1"))
	w.exits(3, "run")
	expect.Equal(t, "the run", campaignTitles(s.api), campaignOpening+"manual_approval net, step_state net failure, pipeline_state failure, campaign terminated")
	posts, cards := s.slack.Messages(), s.teams.Messages()
	expect.Equal(t, "chat messages", []int{len(posts), len(cards)}, []int{1, 1})
	command := strings.Trim(posts[0].Blocks[3], "`\n")
	expect.Text(t, "the command", command, "terrace approve net ", "--prefix dev --cloud local")
	for _, message := range []string{posts[0].String(), cards[0].String()} {
		expect.Text(t, "the approval", message, "<!here> prod", "1 to destroy", "destroy module.m.terraform_data.item[1]", command)
	}
	expect.Text(t, "the API's approval", lastCampaign(s.api)[5].Body, `"destroyed":1`, `"removed":["module.m.terraform_data.item[1]"]`, command)

	w.otherMachine().withNotifiers().ok(strings.Fields(command)[1:]...)
	w.ok("run")
	expect.Equal(t, "resources", w.resources("net"), []string{"item"})
	expect.Text(t, "Slack", s.slack.Messages()[1].String(), "step net was approved by")
}

func TestAFailureKeepsItsSecretsAndMentionsNobody(t *testing.T) {
	w, s := newWorld(t).withNotifiers(), newServices(t)
	w.configureWith(s.config(everyMessage), step("net", "app", `script: "echo '<!channel>' {{ .output-custom.token }} `+notifytest.SlackToken+`; exit 1"`))
	w.ok("add-custom", "--key", "token", "--value", "planted-input")
	w.exits(1, "run", "--logging", "debug").omits("planted", "missed")
	expect.Equal(t, "the run", campaignTitles(s.api), campaignOpening+"step_state net failure, pipeline_state failure, campaign failure")

	posts := s.slack.Messages()
	expect.Equal(t, "chat messages", []int{len(posts), len(s.teams.Messages())}, []int{8, 8})
	for _, post := range posts[1:] {
		expect.Equal(t, "the thread", post.Thread, posts[0].TS)
	}
	expect.Text(t, "Slack's last", posts[7].String(), "terrace run on dev: failed", "&lt;!channel&gt; (sensitive) (sensitive)")
	expect.Text(t, "the API's last", lastCampaign(s.api)[7].Error, "step net failed", "<!channel> (sensitive) (sensitive)")
	if everything := fmt.Sprint(posts, s.teams.Messages(), s.api.Messages()); strings.Contains(everything, "planted") || strings.Contains(fmt.Sprint(posts), "<!channel>") {
		t.Errorf("a secret or a mention got out:\n%s", everything)
	}
}

func TestAHangingAndACrashingNotifierHoldUpNoOther(t *testing.T) {
	w, api := newWorld(t).withNotifiers("./e2e/testdata/terrace-plugin-crash"), notifytest.API(t)
	hanging := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		<-request.Context().Done()
	}))
	t.Cleanup(hanging.Close)
	api.Answer(http.StatusServiceUnavailable, "")
	w.configureWith(fmt.Sprintf("notifications:\n  - {name: hangs, %s, api: {url: %q}}\n  - {name: crashes, %[1]s, crash: {token: planted-token}}\n", everyMessage, hanging.URL)+portalEntry(api, ""),
		step("net", "app", ""), step("app", "app", ""))
	w.ok("run").says("notifier hangs missed 10", "notifier crashes missed 10", "crashed in Notify").omits("notifier portal", "planted")
	expect.Equal(t, "the healthy one's", campaignTitles(api), campaignOpening+"step_state net success, step_state app starting, step_state app success, pipeline_state success, campaign success")
}

func TestEarlyFailuresAndInterruptsAreDelivered(t *testing.T) {
	w, api := newWorld(t).withNotifiers(), notifytest.API(t)
	portal := "notifications:\n" + portalEntry(api, "")
	for cause, more := range map[string]string{
		`unknown key "stepz"`:    "\nstepz: []",
		"channel_id: is missing": "\n  - {name: chat, slack: {token: planted-token}}",
		"destination audit":      fmt.Sprintf("\ndestinations: [{name: audit, git: {url: %q}}]", w.url),
		"another-account":        "\naccount: another-account",
	} {
		w.configureWith(portal+more, step("net", "app", ""))
		w.exits(1, "run").says(cause).omits("planted")
		posts := lastCampaign(api)
		expect.Text(t, cause, campaignTitles(api)+": "+posts[len(posts)-1].Error, "campaign started, campaign failure: ", cause)
	}

	latch := w.newLatch()
	w.configureWith(portal, step("net", "app", latch.input()))
	running := w.start("run")
	running.until("the apply began", latch.begun)
	w.check(running.cmd.Process.Signal(syscall.SIGTERM))
	running.wait().exited(1)
	expect.Equal(t, "the interrupted run", campaignTitles(api), campaignOpening+"step_state net failure, pipeline_state failure, campaign terminated")
}

func TestNotifyTestTriesEachNotifier(t *testing.T) {
	w, s := newWorld(t).withNotifiers(), newServices(t)
	w.configure(step("net", "app", ""))
	w.exits(1, "notify", "test").says("has no notifications")
	w.configureWith(s.config(""), step("net", "app", ""))
	s.slack.Answer(http.StatusTooManyRequests, "", "Retry-After", "1")
	w.ok("notify", "test").says("chat (slack): delivered", "cards (teams): delivered", "portal (api): delivered")
	expect.Text(t, "the samples", fmt.Sprint(s.slack.Messages(), s.teams.Messages(), campaignTitles(s.api)), "test of the notifier chat", "test of the notifier cards", "]test")

	s.slack.Answer(http.StatusOK, `{"ok": false, "error": "not_in_channel"}`)
	s.teams.Answer(http.StatusUnauthorized, notifytest.TeamsPath)
	w.exits(1, "notify", "test", "--json").says("not_in_channel; invite the app", "check webhook_url", `"delivered": true`).omits("planted")
	w.ok("notify", "test", "cards").omits("chat", "portal")
	w.exits(1, "notify", "test", "card").says(`did you mean "cards"`)
}
