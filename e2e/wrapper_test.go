package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/notifytest"
)

// streamTitle is a stream's step, command, release and end.
func streamTitle(s notifytest.Stream) string {
	return fmt.Sprintf("%s command=%d index=%d complete=%t exit=%d", s.Step, s.Command, s.Index, s.Complete, s.ExitCode)
}

func TestARunStreamsItsPlanAndItsApply(t *testing.T) {
	w, api, wrapper, tokens := newWorld(t).withNotifiers(), notifytest.API(t), notifytest.NewWrapper(t, true), notifytest.Tokens(t, 3600)
	w.write("ca-certificates/portal.pem", string(wrapper.CA))
	keys := fmt.Sprintf("wrapper_url: %q, oauth: {client_id: %s, client_secret: %s, token_url: %q}", wrapper.URL, notifytest.ClientID, notifytest.ClientSecret, tokens.URL)
	w.configureWith("notifications:\n"+portalEntry(api, keys), step("net", "app", `script: "echo hello {{ .output-custom.token }}"`, "manual_approve_run: never"))
	w.ok("add-custom", "--key", "token", "--value", "planted-input")
	wrapper.RefuseHandshake(codes.Unavailable)
	w.ok("run", "--logging", "debug").omits("planted", "missed")

	streams := wrapper.Streams()
	expect.Equal(t, "streams", notifytest.Each(streams, streamTitle),
		[]string{"net command=1 index=1 complete=false exit=0", "net command=1 index=1 complete=true exit=0", "net command=2 index=1 complete=true exit=0"})
	planning, applying := streams[1], streams[2]
	expect.Equal(t, "the summary", planning.Summary, []string{"m added module.m.terraform_data.hook[0]", "m added module.m.terraform_data.item[0]", "m output added token", "m output added value"})
	expect.Equal(t, "the campaign and the login", []string{applying.Campaign, applying.Metadata["authorization"][0]}, []string{api.Messages()[0].Campaign, "Bearer " + tokens.Messages()[0].Token})
	expect.Text(t, "the apply's log", strings.Join(applying.Lines, "\n"), "hello (sensitive)")

	posts := api.Requests()
	w.ok("destroy", "--yes")
	expect.Equal(t, "a destroy", notifytest.Each(wrapper.Streams()[3:], func(s notifytest.Stream) int { return s.Command }), []int{3, 4})
	expect.Equal(t, "its notifications", api.Requests(), posts)
}

// provisions gives the machine an entrypoint, and the variables of a pipeline made for the Infralib agent.
func (w *world) provisions(wrapperURL, script string) {
	w.write("entrypoint", "#!/bin/sh\n"+script)
	w.check(os.Chmod(filepath.Join(w.dir, "entrypoint"), 0o755))
	w.env = append(w.env, "INFRALIB_ENTRYPOINT=./entrypoint", "CAMPAIGN_ID=c-1", "PIPELINE_INDEX=4", "INFRALIB_STEP=net", "TF_VAR_prefix=dev-net", "COMMAND=plan",
		"CODEBUILD_SRC_DIR="+w.dir, "INSECURE=true", fmt.Sprintf("WRAPPER_CONFIG=url: %s\nwrapper_url: %[1]s\nheaders: {X-Api-Key: planted-key}\noauth: null", wrapperURL))
}

func TestProvisionStreamsAnyOutput(t *testing.T) {
	w, wrapper := newWorld(t).withNotifiers(), notifytest.NewWrapper(t, false)
	w.write("steps/dev-net/dev-net-plan.json", `{"format_version": "1.2", "resource_changes": [{"address": "module.m.a.b", "mode": "managed", "change": {"actions": ["create", "delete"]}}]}`)
	w.provisions(wrapper.URL, `head -c 5000000 /dev/zero | tr '\0' x; printf '\nbad \377\r\n'; seq 3000; printf 'no end: planted-key'`)
	w.ok("provision").says("bad \xff", "no end: (sensitive)").omits("warning")
	stream := wrapper.Streams()[0]
	expect.Equal(t, "the stream", fmt.Sprint(streamTitle(stream), stream.Summary, stream.Metadata["x-api-key"], stream.Campaign), "net command=1 index=4 complete=true exit=0[m replaced module.m.a.b] [planted-key]c-1")
	all := strings.Join(stream.Lines, "|")
	expect.Equal(t, "the long line's length", strings.Count(all, "x"), 5_000_000)
	expect.Text(t, "the rest", strings.ReplaceAll(all, "x", ""), "|bad \uFFFD|1|2|", "|3000|no end: (sensitive)")

	w.provisions(wrapper.URL, "echo oops >&2; exit 7")
	w.exits(1, "pr", "--command", "argocd-apply", "--pipeline-index", "none").says("oops", "exit status 7")
	w.exits(1, "provision", "--entrypoint", "./absent").says("cannot be started")
	w.exits(1, "provision", "--campaign-id", "none").says("oops")
	w.exits(1, "provision", "-wc", "{url: 'https://example.org', wraper_url: x}").says("--wrapper-config:1", `did you mean "wrapper_url"`).omits("oops")
	w.exits(1, "provision", "-wc", "headers: [planted").says("--wrapper-config:").omits("oops", "planted")

	w.provisions(wrapper.URL, "echo begun; exec sleep 600")
	running := w.start("provision")
	running.untilSaid("begun")
	w.check(running.cmd.Process.Signal(syscall.SIGTERM))
	running.wait().exited(1)
	expect.Equal(t, "the failures", notifytest.Each(wrapper.Streams()[1:], streamTitle),
		[]string{"net command=6 index=0 complete=true exit=7", "net command=1 index=4 complete=true exit=-1", "net command=1 index=4 complete=true exit=-1"})
}

func TestProvisionDoesWithoutItsWrapper(t *testing.T) {
	w, gone := newWorld(t), httptest.NewServer(nil)
	gone.Close()
	w.provisions(gone.URL, "echo done")
	w.ok("provision").says("done", "the log is not streamed", "api is not installed")
	w.withNotifiers().ok("provision").says("done", "no plan summary", "connection refused", "the wrapper missed")
}
