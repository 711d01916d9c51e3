package cli

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/host/internal/base/machine"
	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/executor/cloudjob"
	"github.com/terrace-iac/terrace/host/internal/ledger"
	"github.com/terrace-iac/terrace/host/internal/rollout"
	"github.com/terrace-iac/terrace/host/internal/ui/view"
	"github.com/terrace-iac/terrace/internal/clock"
	"github.com/terrace-iac/terrace/sdk"
)

// watchMargin is how long a waiting run must still be looking for it to see an answer.
const watchMargin = 10 * time.Second

// These flags say how a command works, so it resumes with them. The rest of them is in the command itself.
var (
	resumedFlags     = []string{"jobs", "allow-parallel", "job-timeout", "print-logs", "terraform-cache", "wait"}
	resumedPathFlags = []string{"logs-path", "report"}
)

// flagsToResume takes them from wherever they were set, since the approver has other variables and settings.
func (c *invocation) flagsToResume() (flags ledger.Flags) {
	for _, name := range resumedFlags {
		if c.chosen(name) {
			flags.Anywhere = append(flags.Anywhere, "--"+name+"="+c.text(name))
		}
	}
	for _, name := range resumedPathFlags {
		paths := c.list(name)
		if name == "logs-path" && c.chosen(name) {
			paths = []string{c.text(name)}
		}
		for _, path := range paths {
			absolute, _ := filepath.Abs(path) // Without a current folder, the path has failed already.
			flags.Paths = append(flags.Paths, "--"+name+"="+absolute)
			flags.Host = machine.Self().Host
		}
	}
	return flags
}

// onlyFlags keeps the arguments that set one of the named flags.
func onlyFlags(args, names []string) []string {
	return slices.DeleteFunc(slices.Clone(args), func(arg string) bool {
		return !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(arg, "--"+name+"=") })
	})
}

// waitingCommand is the command as it resumes on any machine.
func waitingCommand(waiting *ledger.Waiting) []string {
	return slices.Concat(strings.Fields(waiting.Command[0]), waiting.Command[1:], onlyFlags(waiting.Flags.Anywhere, resumedFlags))
}

// resumption returns the command line that resumes a waiting command, or nil
// if that command is still running and will see the approval itself.
func resumption(ctx context.Context, c *invocation, env *environment.Environment, waiting *ledger.Waiting) ([]string, error) {
	if waiting == nil {
		return nil, errors.New("no command waits for this digest, so --start has nothing to resume; approve without it, then use run or update")
	}
	if len(waiting.Command) == 0 || !rollout.Kind(waiting.Command[0]).Resumes() {
		return nil, errors.New("the waiting plan names no command that this terrace can resume; approve without --start")
	}
	holder, err := env.Ledger.Holder(ctx)
	if err != nil {
		return nil, err
	}
	if holder != nil && holder.Run == waiting.Run && !holder.Abandoned() && time.Until(waiting.WatchedUntil) > watchMargin {
		c.stderr.Line(view.Plain, "%s is waiting for this approval, so nothing is started.", holder)
		return nil, nil
	}
	line := append(waitingCommand(waiting), "--cloud", env.Cloud)
	if waiting.Flags.Host == machine.Self().Host {
		line = append(line, onlyFlags(waiting.Flags.Paths, resumedPathFlags)...)
	}
	switch units, path := env.Units(), c.configPath(); {
	case units != nil:
		line = append(line, "--environment", units.Name, "--project", units.Dir)
	case line[0] == "unit":
		return nil, errors.New("units resume from their documents; give -e ENVIRONMENT in their project, or approve without --start")
	case path != "":
		line = append(line, "--prefix", env.Prefix, "--config", path)
	default:
		line = append(line, "--prefix", env.Prefix)
	}
	for _, name := range slices.Sorted(maps.Keys(c.backendFlags)) {
		line = append(line, "--"+name+"="+c.backendFlags[name])
	}
	for _, f := range append([]flag{jsonFlag, trustFlag}, commonFlags...) {
		if c.origins[f.name] == fromLine {
			line = append(line, "--"+f.name+"="+c.text(f.name))
		}
	}
	return line, nil
}

// startAgent resumes a command as the agent job, and returns its URL. With no
// URL and no error, the command has to resume here.
func startAgent(ctx context.Context, env *environment.Environment, command []string) (string, error) {
	if !env.Description.Can(sdk.CanRunAgent) || env.Units() != nil || slices.Contains(command, rollout.RunsHereFlag) {
		return "", nil
	}
	installed, err := env.Ledger.Installation(ctx)
	if err != nil {
		return "", err
	}
	if installed.Agent == "" {
		return "", nil
	}
	return cloudjob.StartAgent(ctx, env, installed.Agent, command)
}

// awaitEnd waits while a run finishes the steps that the waiting plan does not hold back.
func awaitEnd(ctx context.Context, c *invocation, env *environment.Environment, run string) error {
	for told := false; ; told = true {
		holder, err := env.Ledger.Holder(ctx)
		if err != nil {
			return err
		}
		if holder == nil || holder.Run != run || holder.Abandoned() {
			return nil
		}
		if !told {
			c.stderr.Line(view.Plain, "Waiting for %s to end.", holder)
		}
		if err := clock.Pause(ctx, time.Second); err != nil {
			return err
		}
	}
}
