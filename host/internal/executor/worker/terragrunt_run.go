package worker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/socket"
	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/internal/words"
)

const (
	// hookVariable is set by Terragrunt for a hook, whose own calls of the tool are not terrace's business.
	hookVariable = "TG_CTX_HOOK_NAME"
	toolVariable = "TG_TF_PATH"

	// forwardingScript is the tool that Terragrunt gets. It takes the commands to forward, the forwarder and the real tool.
	forwardingScript = `#!/bin/sh
case "$` + hookVariable + `:$1" in
%s) exec %s -- "$@" ;;
esac
exec %s "$@"
`
)

var errNotApplied = errors.New("terrace does not apply this plan")

// toolCall is Terragrunt's call of the tool.
type toolCall struct {
	Dir       string
	Args, Env []string

	answers  chan toolAnswer
	answered bool
}

// toolAnswer is what the call prints and exits with.
type toolAnswer struct {
	Stdout, Stderr string
	ExitCode       int
}

// answer lets Terragrunt go on. Its errors blocks match what the tool prints to stderr.
func (c *toolCall) answer(failure error) {
	c.answered = true
	c.answers <- answerFor(failure)
}

func answerFor(failure error) toolAnswer {
	if failure == nil {
		return toolAnswer{}
	}
	if failed, isTools := errors.AsType[*Failure](failure); isTools {
		return toolAnswer{Stderr: failed.Diagnostics + "\n", ExitCode: 1}
	}
	if _, isLocked := errors.AsType[*StateLocked](failure); isLocked {
		return toolAnswer{Stderr: "Error: Error acquiring the state lock: " + failure.Error() + "\n", ExitCode: 1}
	}
	return toolAnswer{Stderr: failure.Error() + "\n", ExitCode: 1}
}

// ForwardTool is the other end: it hands its arguments, folder and environment to the terrace at a socket.
func ForwardTool(path string, args []string, stdout, stderr io.Writer) (exitCode int, err error) {
	dir, err := os.Getwd()
	if err != nil {
		return 0, err
	}
	answer, err := socket.Ask[toolAnswer](path, toolCall{Dir: dir, Args: args, Env: os.Environ()})
	if err != nil {
		return 0, fmt.Errorf("the terrace that started this Terragrunt is gone: %w", err)
	}
	fmt.Fprint(stdout, answer.Stdout)
	fmt.Fprint(stderr, answer.Stderr)
	return answer.ExitCode, nil
}

// terragruntRun is a Terragrunt process, whose plans, applies and destroys come to terrace.
type terragruntRun struct {
	program *tofu
	command command
	said    *transcript
	echoes  *echoFilter

	calls chan *toolCall
	// last is the latest call.
	last *toolCall
	// cancel interrupts the process, or with errNotApplied kills it.
	cancel context.CancelCauseFunc
	// ended is closed once state and err are set.
	ended chan struct{}
	state *os.ProcessState
	err   error
}

// program is Terragrunt, in the unit's folder.
func (g *Terragrunt) program() *tofu {
	return &tofu{job: g.job, folder: g.folder, name: terragruntName, path: terragruntName, env: g.unit.Env, dir: g.unit.Dir}
}

// start runs Terragrunt until it ends or is stopped. With backendOnly, init gets no providers.
func (g *Terragrunt) start(ctx context.Context, name string, backendOnly bool) (*terragruntRun, error) {
	run := &terragruntRun{program: g.program(), echoes: &echoFilter{log: g.job.Log}, calls: make(chan *toolCall), ended: make(chan struct{})}
	run.said = &transcript{job: &Job{Secrets: g.job.Secrets, Log: run.echoes}}
	run.command.args = []string{name}
	if name == "state" {
		run.command.args = append(run.command.args, "pull")
	}
	// Terragrunt then knows that prevent_destroy forbids it.
	if name == "plan" && g.command == "destroy" {
		run.command.args = append(run.command.args, "-destroy")
	}
	path, stopServing, err := socket.Serve(ctx, func(ctx context.Context, call toolCall) toolAnswer { return g.serve(ctx, run, &call) })
	if err != nil {
		return nil, err
	}
	script, err := g.writeScript(path, backendOnly)
	if err != nil {
		stopServing()
		return nil, err
	}
	run.command.env = []string{toolVariable + "=" + script}
	// The process outlasts the call that starts it. next passes an interrupt on.
	ctx, run.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		defer close(run.ended)
		defer stopServing()
		run.state, run.err = run.program.listen(ctx, run.command, nil, run.said)
	}()
	return run, nil
}

// writeScript gives it the tool's own name, which Terragrunt shows in its log.
func (g *Terragrunt) writeScript(socketPath string, backendOnly bool) (path string, err error) {
	forwarded := ":plan | :apply | :destroy | :refresh | :state | :output"
	if backendOnly {
		forwarded += " | :init"
	}
	var forwarder []string
	for _, word := range append(slices.Clone(g.unit.Forwarder), socketPath) {
		forwarder = append(forwarder, words.Shell(word))
	}
	path = g.folder.path(tempDir + "/bin/" + filepath.Base(g.toolPath()))
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	script := fmt.Sprintf(forwardingScript, forwarded, strings.Join(forwarder, " "), words.Shell(g.toolPath()))
	return path, os.WriteFile(path, []byte(script), 0o700)
}

// toolPath is the program that Terragrunt would choose by itself.
func (g *Terragrunt) toolPath() string {
	chosen := cmp.Or(valueOf(g.unit.Env, toolVariable), g.config.Tool)
	if strings.Contains(chosen, "/") {
		return from(g.unit.Dir, chosen)
	}
	if chosen != "" {
		return chosen
	}
	if _, err := exec.LookPath("tofu"); err != nil {
		return "terraform"
	}
	return "tofu"
}

// valueOf returns the value that a variable has among NAME=VALUE pairs, of which the last wins.
func valueOf(env []string, name string) string {
	for _, pair := range slices.Backward(env) {
		if value, found := strings.CutPrefix(pair, name+"="); found {
			return value
		}
	}
	return ""
}

// serve answers what only reads at once, since Terragrunt reads dependencies side by side.
func (g *Terragrunt) serve(ctx context.Context, run *terragruntRun, call *toolCall) toolAnswer {
	switch call.Args[0] {
	case "output":
		answer := g.runCall(ctx, call)
		// Terragrunt passes a dependency's sensitive outputs on as plain inputs.
		if outputs, err := plan.OutputsFromJSON(largestObject([]byte(answer.Stdout))); err == nil {
			outputs.AddSecrets(g.job.Secrets)
		}
		return answer
	case "init":
		return g.initBackend(ctx, call)
	}
	call.answers = make(chan toolAnswer, 1)
	select {
	case run.calls <- call:
	case <-ctx.Done():
	}
	select {
	case answer := <-call.answers:
		run.echoes.expect(answer.Stderr)
		return answer
	case <-ctx.Done():
		return answerFor(errNotApplied)
	}
}

// runCall runs a call that changes no state, with more arguments.
func (g *Terragrunt) runCall(ctx context.Context, call *toolCall, more ...string) toolAnswer {
	var stdout, stderr bytes.Buffer
	child := exec.CommandContext(ctx, g.toolPath(), slices.Concat(call.Args, more)...)
	child.Dir, child.Env, child.Stdout, child.Stderr = call.Dir, call.Env, &stdout, &stderr
	if err := child.Run(); child.ProcessState == nil {
		return answerFor(err)
	}
	return toolAnswer{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: child.ProcessState.ExitCode()}
}

func (r *terragruntRun) waitsForAnswer() bool { return r.last != nil && !r.last.answered }

// next returns the call that has no answer yet, or waits for one. Without one Terragrunt has ended, and the error is its own.
func (r *terragruntRun) next(ctx context.Context) (*toolCall, error) {
	if r.waitsForAnswer() {
		return r.last, nil
	}
	select {
	case r.last = <-r.calls:
		return r.last, nil
	case <-r.ended:
	case <-ctx.Done():
		r.stop(ctx)
	}
	// An interrupted Terragrunt exits with 0.
	if err := cmp.Or(r.err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	_, err := r.program.conclude(ctx, r.command, r.state, r.said)
	return nil, err
}

// callsAgain is next for a caller that leaves the call to a later next.
func (r *terragruntRun) callsAgain(ctx context.Context) (bool, error) {
	call, err := r.next(ctx)
	return call != nil, err
}

// stop ends a Terragrunt that waits for an answer, or calls again. One that has its answer may run its last hooks, until ctx ends.
func (r *terragruntRun) stop(ctx context.Context) {
	defer r.cancel(nil)
	if r.waitsForAnswer() {
		r.cancel(errNotApplied)
	}
	defer context.AfterFunc(ctx, func() { r.cancel(nil) })()
	for {
		select {
		case call := <-r.calls:
			r.cancel(errNotApplied)
			// One that is interrupted already is not killed.
			if ctx.Err() != nil {
				call.answer(errNotApplied)
			}
		case <-r.ended:
			return
		}
	}
}

// whyNotRun is the error for a Terragrunt that has exited with 0 and no plan. failure is that of the last plan, if any.
func (r *terragruntRun) whyNotRun(failure error) error {
	switch ignored, excluded := r.echoes.saw(); {
	case ignored && failure != nil:
		return NotRun("its errors block ignores this: " + failure.Error())
	case ignored:
		return NotRun("its errors block ignores an error before the plan")
	case excluded:
		return NotRun(ExcludedByBlock)
	}
	return cmp.Or(failure, errors.New("terragrunt ended before the plan, as it does after a signal"))
}
