package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/notifytest"
)

func TestAPortalFollowsCloudJobsAndTheSchedule(t *testing.T) {
	w, api, wrapper := newAWSWorld(t), notifytest.API(t), notifytest.NewWrapper(t, false)
	w.withNotifiers()
	portal := "notifications:\n" + portalEntry(api, fmt.Sprintf("wrapper_url: %q, wrapper_insecure: true, headers: {X-Api-Key: planted-key}", wrapper.URL))
	net := step("net", "app", `script: "echo hello from the job"`, "manual_approve_run: always")
	w.configureWith(portal, net)
	w.exits(3, "run", "--wait", "0")
	expect.Text(t, "the approval", lastCampaign(api)[5].Body, `"link":"https://`, "--cloud aws --aws-region "+w.account.Region)
	expect.Text(t, "the campaign", lastCampaign(api)[1].Body, `"provider":"AWS"`, w.account.Account)
	w.ok("run", "--approve", "net="+w.status().Steps[0].Approval.Digest)

	streams := wrapper.Streams()
	last := streams[len(streams)-1]
	expect.Equal(t, "the first and the last stream", []string{streamTitle(streams[0]), streamTitle(last)},
		[]string{"net command=1 index=1 complete=true exit=0", "net command=2 index=1 complete=true exit=0"})
	expect.Text(t, "the summary and the log", fmt.Sprint(streams[0].Summary, last.Lines), "m added module.m.terraform_data.item[0]", "hello from the job")
	w.noWorkHere()
	expect.Equal(t, "the portal's key in a job", strings.Contains(fmt.Sprint(w.account.Builds(), w.account.Projects()), "planted"), false)

	w.configureWith(portal+"\n"+nightly, net)
	w.ok("bootstrap")
	w.account.AwaitBuilds()
	expect.Text(t, "the posts", fmt.Sprint(api.Messages()), `"action":"added","command":"update","schedule":"0 3 * * ? *"`, `"updateSchedule":"0 3 * * ? *"`)
}
