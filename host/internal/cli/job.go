package cli

import (
	"context"
	"os"
	"path/filepath"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/environment"
	"github.com/terrace-iac/terrace/host/internal/executor/cloudjob"
	"github.com/terrace-iac/terrace/sdk"
)

// jobCommand is what a backend's jobs run. Its command lines are stored in job
// definitions, so they have to keep working like any other.
func jobCommand() *command {
	return &command{name: "job", hidden: true, summary: "do the work of a cloud job", subcommands: []*command{
		{
			name: "step", hidden: true, args: "STEP ID SHA256", summary: "carry out the request with this digest",
			flags: onEnvironment(flag{name: "leased", kind: switchFlag, usage: "the host has the lease"}),
			run: func(ctx context.Context, c *invocation) error {
				ticket := cloudjob.Ticket{JobID: sdk.JobID{Step: c.args[0], ID: c.args[1]}, Request: c.args[2], Leased: c.on("leased")}
				return inJob(ctx, c, func(env *environment.Environment) error { return cloudjob.Serve(ctx, env, ticket, c.app.Stdout) })
			},
		},
		{
			name: "agent", hidden: true, args: "SHA256 -- COMMAND...", summary: "fetch the listed programs, and run a command on the stored config",
			flags: onEnvironment(), passthrough: true, run: runAgent,
		},
	}}
}

// inJob leaves out whatever config the image may hold.
func inJob(ctx context.Context, c *invocation, work func(*environment.Environment) error) error {
	options := c.environmentOptions(environment.NeedJob)
	options.ConfigPath = ""
	return c.withOptions(ctx, options, work)
}

func runAgent(ctx context.Context, c *invocation) error {
	limited, cancel := ctx, func() {}
	defer func() { cancel() }()
	err := inJob(ctx, c, func(env *environment.Environment) error {
		limited, cancel = cloudjob.WithLimit(ctx, env.Backend, cloudjob.DefaultLimit)
		return cloudjob.InstallAgentBinaries(limited, env, c.args[0])
	})
	if err != nil {
		return err
	}
	return c.app.dispatch(limited, slices.Concat(c.rest, []string{"--prefix", c.text("prefix"), "--cloud", c.text("cloud")}), c.secrets)
}

// asJob gives a job a home that does not depend on the image's user.
func (a App) asJob() App {
	outer := a.Getenv
	a.Getenv = func(name string) string {
		if name == "TERRACE_HOME" {
			return filepath.Join(os.TempDir(), "terrace-home")
		}
		return outer(name)
	}
	return a
}
