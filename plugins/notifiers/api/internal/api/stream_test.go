package api

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/notifytest"
	"github.com/terrace-iac/terrace/plugins/notifiers/api/internal/wrapperpb"
	"github.com/terrace-iac/terrace/sdk"
)

var planTask = sdk.Task{RunID: "campaign", Release: 2, Step: "net", StepType: typeTerraform}

func openWrapper(t *testing.T, server *notifytest.Wrapper) sdk.LogReceiver {
	const form = `{"url": %q, "wrapper_url": %q, "wrapper_insecure": true, ` + oauthForm + `}`
	return notifytest.Open(t, Plugin, form, server.URL, server.URL, notifytest.ClientSecret, notifytest.Tokens(t, 3600).URL).(sdk.LogReceiver)
}

func logOf(parts ...sdk.LogPart) chan sdk.LogPart {
	log := make(chan sdk.LogPart, len(parts)+2)
	for _, part := range parts {
		log <- part
	}
	return log
}

func onePlan() sdk.LogPart {
	return sdk.LogPart{End: &sdk.TaskEnd{Plan: &sdk.PlanSummary{Resources: []sdk.PlannedChange{{Address: "a.b", Action: sdk.ActionAdd}}}}}
}

func TestEachKindOfTaskHasItsCommandAndOnlyAPlanASummary(t *testing.T) {
	server := notifytest.NewWrapper(t, false)
	receiver := openWrapper(t, server)
	for _, stepType := range []string{typeTerraform, typeArgoCD} {
		for i := range 4 {
			task := planTask
			task.StepType, task.Apply, task.Destroy = stepType, i%2 == 1, i > 1
			expect.OK(t, receiver.ReceiveLog(t.Context(), task, logOf(sdk.LogPart{Lines: []string{"one", ""}}, onePlan())))
		}
	}
	expect.Equal(t, "streams", len(server.Streams()), 8)
	for i, got := range server.Streams() {
		expect.Equal(t, "metadata", fmt.Sprint(got.Metadata["authorization"], got.Metadata["x-tenant"]), "[Bearer planted-access-1] [7]")
		want := notifytest.Stream{Metadata: got.Metadata, Campaign: "campaign", Step: "net", Command: i + 1, StepType: i/4 + 1, Index: 2, Lines: []string{"one", ""}, Complete: true}
		if i == 0 {
			want.Summary = []string{"- added a.b"}
		}
		expect.Equal(t, "the stream", got, want)
	}
}

func TestASummaryIsFiledByTopModule(t *testing.T) {
	server := notifytest.NewWrapper(t, false)
	expect.OK(t, openWrapper(t, server).ReceiveLog(t.Context(), planTask, logOf(sdk.LogPart{End: &sdk.TaskEnd{Plan: &sdk.PlanSummary{
		Resources: []sdk.PlannedChange{
			{Address: "a.root (deposed 0a1b2c3d)", Action: sdk.ActionDestroy},
			{Address: `module.db["x.y"].module.inner.a.b`, Action: sdk.ActionReplace},
			{Address: "module.vpc.a.gone", Action: actionForget},
			{Address: "module.vpc.a.new", Action: sdk.ActionChange, MovedFrom: "module.old.a.old"},
			{Address: "module.vpc.a.same", Action: "keep", MovedFrom: "a.same"},
			{Address: "module.vpc.a.taken", Action: sdk.ActionChange, Imported: true},
		},
		Outputs: []sdk.PlannedChange{{Address: "plain", Action: sdk.ActionChange}, {Address: "vpc__a__b", Action: sdk.ActionAdd}, {Address: "web__url", Action: sdk.ActionDestroy}},
	}}})))
	expect.Equal(t, "the summary", server.Streams()[0].Summary, []string{
		"- destroyed a.root", "- output changed plain", `db replaced module.db["x.y"].module.inner.a.b`,
		"vpc changed module.vpc.a.new", "vpc forgotten module.vpc.a.gone", "vpc imported module.vpc.a.taken",
		"vpc moved a.same to module.vpc.a.same", "vpc moved module.old.a.old to module.vpc.a.new", "vpc output added a__b", "web output destroyed url",
	})
}

func TestALogOutlastsOutagesAtItsStartMiddleAndEnd(t *testing.T) {
	server := notifytest.NewWrapper(t, false)
	server.RefuseHandshake(codes.Unavailable)
	server.BreakAfterBatch()
	server.BreakAtSummary(codes.Unavailable)
	log := logOf(sdk.LogPart{Lines: []string{"before"}})
	go func() {
		for len(server.Streams()) < 3 && t.Context().Err() == nil {
			runtime.Gosched()
		}
		log <- sdk.LogPart{Lines: []string{"after"}}
		log <- onePlan()
	}()
	expect.OK(t, openWrapper(t, server).ReceiveLog(t.Context(), planTask, log))
	expect.Equal(t, "streams", notifytest.Each(server.Streams(), func(s notifytest.Stream) string { return fmt.Sprint(s.Step, s.Lines, len(s.Summary), s.Complete) }),
		[]string{"net[] 0 false", "net[before] 0 false", "net[after] 1 false", "net[] 1 true"})
}

func TestTheEndArrivesWithoutASummaryThatIsTooLarge(t *testing.T) {
	server := notifytest.NewWrapper(t, false)
	server.BreakAtSummary(codes.ResourceExhausted)
	expect.OK(t, openWrapper(t, server).ReceiveLog(t.Context(), planTask, logOf(onePlan())))
	last := server.Streams()[1]
	expect.Equal(t, "the second stream", fmt.Sprint(last.Summary, last.Complete), "[] true")
}

func TestARefusedLoginGetsOneNewToken(t *testing.T) {
	server := notifytest.NewWrapper(t, false)
	server.RefuseHandshake(codes.Unauthenticated)
	server.RefuseHandshake(codes.Unauthenticated)
	err := openWrapper(t, server).ReceiveLog(t.Context(), planTask, logOf(onePlan()))
	expect.Equal(t, "the error", fmt.Sprint(err), "the server answered Unauthenticated; check wrapper_url, headers and oauth")
	expect.Equal(t, "tokens", notifytest.Each(server.Streams(), func(s notifytest.Stream) string { return s.Metadata["authorization"][0] }),
		[]string{"Bearer planted-access-1", "Bearer planted-access-2"})
}

func TestAnUntrustedServerGetsNothing(t *testing.T) {
	server := notifytest.NewWrapper(t, true)
	err := notifytest.Open(t, Plugin, `{"url": %[1]q, "wrapper_url": %[1]q}`, server.URL).(sdk.LogReceiver).ReceiveLog(t.Context(), planTask, logOf(onePlan()))
	expect.Equal(t, "the error", fmt.Sprint(err, server.Streams()), "the server's certificate is not trusted; check wrapper_url, and put its CA in ca-certificates/ []")
}

// pingCounter is a stream that takes everything.
type pingCounter struct {
	logStream
	pings int
}

func (c *pingCounter) Send(request *wrapperpb.StreamLogsRequest) error {
	if request.GetPing() != nil {
		c.pings++
	}
	return nil
}

func TestASilentTaskPingsEveryFourMinutes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		log, stream := logOf(), &pingCounter{}
		time.AfterFunc(3*time.Minute, func() { log <- sdk.LogPart{Lines: []string{"alive"}} })
		time.AfterFunc(14*time.Minute, func() { log <- onePlan() })
		expect.OK(t, (&transfer{log: log}).sendLines(t.Context(), stream, nil))
		expect.Equal(t, "pings", stream.pings, 2)
	})
}
