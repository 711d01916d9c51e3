package tools_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/tools"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestEveryStatusAgainstEveryAction(t *testing.T) {
	const no, gone = tools.Status("refused"), tools.Status("gone")
	actions := []tools.Action{tools.Retry, tools.SetDefault, tools.Disable, tools.Enable, tools.Delete}
	for status, outcomes := range map[tools.Status][]tools.Status{
		tools.Queued:     {no, no, no, no, no},
		tools.InProgress: {no, no, no, no, no},
		tools.Ready:      {no, tools.Ready, tools.Disabled, no, no},
		tools.Failed:     {tools.Ready, no, tools.Disabled, no, no},
		tools.Disabled:   {no, no, no, tools.Ready, gone},
	} {
		for i, action := range actions {
			t.Run(fmt.Sprint(status, " ", action), func(t *testing.T) {
				f := newFixture(t)
				f.reach(status)
				before, entries := f.catalog(), len(got(f.ledger.History(f.ctx, 0))(t))
				err := map[tools.Action]func() error{
					tools.Retry:      func() error { return f.Retry(f.ctx, anyTofu) },
					tools.SetDefault: func() error { return f.SetDefault(f.ctx, tofu) },
					tools.Disable:    func() error { return f.Disable(f.ctx, anyTofu) },
					tools.Enable:     func() error { return f.Enable(f.ctx, anyTofu) },
					tools.Delete:     func() error { return f.Delete(f.ctx, anyTofu) },
				}[action]()
				expect.Equal(t, "listed among its actions", slices.Contains(status.Actions(), action), outcomes[i] != no)
				expect.Equal(t, "in the history", len(got(f.ledger.History(f.ctx, 0))(t)) > entries, outcomes[i] != no)
				if outcomes[i] == no {
					refused(t, err, "its status is "+string(status))
					expect.Equal(t, "the catalog", f.catalog(), before)
					return
				}
				expect.OK(t, err)
				expect.Equal(t, "it is the default", f.catalog().Default == tofu, action == tools.SetDefault)
				if outcomes[i] == gone {
					expect.Equal(t, "what is left", len(f.catalog().Builds)+len(f.archives()), 0)
				} else {
					expect.Equal(t, "the status", f.build().Status, outcomes[i])
				}
			})
		}
	}
}

func TestAddingAgain(t *testing.T) {
	f := newFixture(t)
	f.reach(tools.Failed)
	refused(t, f.Add(f.ctx, tofu, linux), "`terrace tool retry opentofu@1.11.5 --os linux --arch amd64`")
	expect.OK(t, f.Disable(f.ctx, anyTofu))
	refused(t, f.Add(f.ctx, tofu, linux), "terrace tool enable")
	expect.OK(t, f.Enable(f.ctx, anyTofu))
	expect.Equal(t, "an enabled tool that was never downloaded", f.build().Status, tools.Failed)
	expect.OK(t, f.Retry(f.ctx, anyTofu))
	expect.OK(t, f.Add(f.ctx, tofu, linux))
	expect.Equal(t, "downloads", f.site.Requests(".zip"), 2)
}

func TestTheDefaultAndAToolInUseStay(t *testing.T) {
	f := newFixture(t)
	f.publish(terraform.String(), linux)
	expect.OK(t, f.Add(f.ctx, terraform, linux))
	f.reach(tools.Ready)
	expect.OK(t, f.SetDefault(f.ctx, tofu))
	refused(t, f.Disable(f.ctx, anyTofu), "it is the default", "terrace tool default --clear")

	f.claims = []tools.Claim{
		{User: tools.User{Type: "unit", Name: "db"}, Want: tools.Want{Kind: tools.OpenTofu, Version: "1.11.5"}},
		{User: tools.User{Type: "step", Name: "net"}, Want: tools.Want{Kind: tools.OpenTofu, Name: tofu.String()}},
		{User: tools.User{Type: "step", Name: "net"}, Want: tools.Want{Kind: tools.OpenTofu, Name: tofu.String()}},
		{User: tools.User{Type: "step", Name: "app"}, Want: tools.Want{Kind: tools.OpenTofu}},
	}
	listing := got(f.List(f.ctx))(t)
	expect.Equal(t, "users and followers", []string{listing.Tools[0].UsedBy.String(), listing.FollowDefault.String()}, []string{"step net", "step app, unit db"})

	expect.OK(t, f.SetDefault(f.ctx, terraform))
	expect.Equal(t, "whom a default of the other kind leaves to the PATH", got(f.List(f.ctx))(t).UsePath.String(), "step app")
	expect.OK(t, f.Disable(f.ctx, anyTofu))
	refused(t, f.Delete(f.ctx, anyTofu), "it is used by step net, unit db")
	f.claims = f.claims[3:]
	expect.OK(t, f.Delete(f.ctx, anyTofu))
	expect.OK(t, f.ClearDefault(f.ctx))
	expect.OK(t, f.ClearDefault(f.ctx))

	var commands []string
	for _, entry := range got(f.ledger.History(f.ctx, 0))(t) {
		expect.Equal(t, "who", entry.By, "ada")
		commands = append(commands, strings.TrimPrefix(entry.Command, "tool "))
	}
	expect.Equal(t, "the history", strings.Join(commands, " "), "default delete disable default default download add download add")
}

func TestAFailedToolStaysWhileItIsTheDefaultOrInUse(t *testing.T) {
	f := newFixture(t)
	f.reach(tools.Ready)
	expect.OK(t, f.SetDefault(f.ctx, tofu))
	expect.OK(t, os.Remove(f.archives()[0]))
	f.reach(tools.Failed)
	refused(t, f.Disable(f.ctx, anyTofu), "it is the default")

	expect.OK(t, f.ClearDefault(f.ctx))
	expect.OK(t, f.Disable(f.ctx, anyTofu))
	f.claims = []tools.Claim{{User: tools.User{Type: "step", Name: "net"}, Want: tools.Want{Name: tofu.String()}}}
	refused(t, f.Delete(f.ctx, anyTofu), "it is used by step net")
}

func TestAToolHasABuildForEachPlatform(t *testing.T) {
	f := newFixture(t)
	f.reach(tools.Ready)
	expect.OK(t, f.Add(f.ctx, tofu, mac))
	refused(t, f.Add(f.ctx, tofu, "linux/arm64"), "has no build for linux/arm64")
	refused(t, f.Disable(f.ctx, tools.Selector{Name: tofu, OS: "darwin", Arch: "amd64"}), "only for darwin/arm64, linux/amd64, linux/arm64")
	refused(t, f.Disable(f.ctx, tools.Selector{Name: terraform}), "has no tool terraform@1.15.5")

	expect.OK(t, f.SetDefault(f.ctx, tofu))
	slip := tools.Selector{Name: tofu, OS: "linux", Arch: "arm64"}
	expect.OK(t, f.Disable(f.ctx, slip))
	expect.OK(t, f.Delete(f.ctx, slip))
	expect.OK(t, f.ClearDefault(f.ctx))
	expect.OK(t, f.Disable(f.ctx, anyTofu))
	expect.OK(t, f.Delete(f.ctx, tools.Selector{Name: tofu, OS: "darwin"}))
	expect.Equal(t, "builds and archives", []int{len(f.catalog().Builds), len(f.archives())}, []int{1, 1})
	expect.Equal(t, "the one that is left", f.build().Status, tools.Disabled)
}

func TestADamagedCatalogIsRefused(t *testing.T) {
	f := newFixture(t)
	f.reach(tools.Ready)
	for content, phrase := range map[string]string{
		`{"format": 2}`:                    "upgrade terrace",
		`{"format": 1, "builds": [null]}`:  "no name",
		`{"format": 1, "default": "../x"}`: "no tool called",
		`{"format": 1, "builds": [{"name": "opentofu@1.0.0", "platform": "p", "status": "fine"}]}`:  "unknown status",
		`{"format": 1, "builds": [{"name": "opentofu@1.0.0", "platform": "p", "status": "ready"}]}`: "no archive",
	} {
		expect.OK(t, os.WriteFile(filepath.Join(f.bucket, "terrace/tools/catalog.json"), []byte(content), 0o600))
		refused(t, f.Add(f.ctx, tofu, mac), "terrace/tools/catalog.json", phrase)
	}
}
