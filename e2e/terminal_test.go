package e2e

import (
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// onTerminal starts a command on a pseudo-terminal, whose screen becomes its standard output.
func (w *world) onTerminal(env []string, args ...string) (*process, *os.File) {
	w.t.Helper()
	keyboard, terminal, err := pty.Open()
	w.check(err)
	defer terminal.Close()
	w.t.Cleanup(func() { _ = keyboard.Close() })
	cmd := w.command(args...)
	cmd.Env = append(append([]string{"TERM=xterm"}, env...), cmd.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = terminal, terminal, terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	p := w.launch(cmd)
	drained := make(chan struct{})
	go func() {
		defer close(drained)
		_, _ = io.Copy(&p.stdout, keyboard) // It ends with an error when the terminal closes.
	}()
	p.drained = drained
	return p, keyboard
}

func (w *world) answer(question, reply string, args ...string) result {
	w.t.Helper()
	p, keyboard := w.onTerminal(nil, args...)
	p.untilSaid(question)
	_, err := keyboard.WriteString(reply)
	w.check(err)
	return p.wait()
}

func TestATerminalShowsTheChangesAndAsks(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "value: shown", "manual_approve_run: always"), step("web", "other", ""))

	w.answer("(yes/no)", "no\n", "run").exited(1).says("terraform_data.item[0]", `"shown"`, "rejected")
	w.answer("(yes/no)", "\x03", "run").exited(1).says("interrupted")
	expect.Equal(t, "resources after no", w.resources("net"), nil)
	w.answer("(yes/no)", "maybe\nyes\n", "run").exited(0).says("RESULT", "\x1b[32mapplied")
	expect.Equal(t, "resources after yes", w.resources("web"), []string{"item"})

	w.answer("Destroy web, net in dev?", "no\n", "destroy").exited(1).says("1 to destroy", "nothing was destroyed")
	expect.Equal(t, "resources after no", w.resources("net"), []string{"item"})
	w.answer("Destroy web, net in dev?", "yes\n", "destroy").exited(0)
	expect.Equal(t, "resources after yes", w.resources("net"), nil)
}

func TestATerminalHasALiveLineForARunningStep(t *testing.T) {
	w := newWorld(t)
	hold := w.newLatch()
	w.configure(step("net", "app", hold.input()))
	p, _ := w.onTerminal([]string{"NO_COLOR=1"}, "run")
	p.untilSaid("net · apply · ")
	hold.open()
	screen := p.wait().exited(0).says("RESULT").stdout
	for _, sequence := range strings.Split(screen, "\x1b[")[1:] {
		if strings.HasPrefix(strings.TrimLeft(sequence, "0123456789;"), "m") {
			t.Fatalf("there is color despite NO_COLOR: %q", screen)
		}
	}
}

func TestAQuestionThatNobodyCouldSeeIsNotAsked(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "", "manual_approve_run: always"))
	keyboard, terminal, err := pty.Open()
	w.check(err)
	defer keyboard.Close()
	defer terminal.Close()
	cmd := w.command("run")
	cmd.Stdin = terminal
	w.launch(cmd).wait().exited(3).omits("(yes/no)")
}

func TestWithoutATerminalAPipedYesApprovesNothing(t *testing.T) {
	w := newWorld(t)
	w.configure(step("net", "app", "", "manual_approve_run: always"))
	cmd := w.command("run")
	cmd.Stdin = strings.NewReader("yes\n")
	w.launch(cmd).wait().exited(3).says("terrace approve net ").omits("\x1b[")
	expect.Equal(t, "resources", w.resources("net"), nil)
}
