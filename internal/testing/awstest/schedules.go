package awstest

import (
	"encoding/json"
	"net/http"
	"strings"
)

type schedule struct {
	State  string
	Target struct{ ARN, RoleARN, Input string }
}

func (c *Cloud) putSchedule(r *request) (reply, error) {
	var put schedule
	if json.Unmarshal(r.body, &put) == nil && r.accessKey != cliKey && !c.usableBy("scheduler", put.Target.RoleARN) {
		return reply{}, badRequest("ValidationException", "The execution role you provide must allow AWS EventBridge Scheduler to assume the role.")
	}
	return c.forward(r)
}

// FireSchedule starts the build that a schedule of the default group aims at,
// and returns its ID. It fails the test if the schedule's role could not.
func (c *Cloud) FireSchedule(name string) string {
	c.t.Helper()
	body, err := c.ask(http.MethodGet, "/schedules/"+name, c.signed("scheduler"), nil)
	check(c.t, err)
	var fired schedule
	check(c.t, json.Unmarshal(body, &fired))
	target := fired.Target
	var start startRequest
	if target.Input != "" {
		check(c.t, json.Unmarshal([]byte(target.Input), &start))
	}
	switch {
	case fired.State == "DISABLED":
		c.t.Fatalf("the schedule %s is disabled", name)
	case !c.trusts(target.RoleARN, "scheduler.amazonaws.com"):
		c.t.Fatalf("the role %s does not trust the scheduler", target.RoleARN)
	case strings.HasPrefix(target.ARN, c.arn("codebuild", "project/")):
		start.ProjectName = target.ARN
	case target.ARN != "arn:"+c.partition()+":scheduler:::aws-sdk:codebuild:startBuild":
		c.t.Fatalf("the schedule %s starts no build, but %s", name, target.ARN)
	}
	check(c.t, c.authorize(caller{arn: target.RoleARN}, need{"codebuild:StartBuild", c.arn("codebuild", "project/"+lastName(start.ProjectName))}))
	started, err := c.startBuild(start)
	check(c.t, err)
	return started.Build.ID
}
