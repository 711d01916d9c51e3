package e2e

import (
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func (w *world) withInput(input string, args ...string) result {
	w.t.Helper()
	cmd := w.command(args...)
	cmd.Stdin = strings.NewReader(input)
	return w.launch(cmd).wait()
}

func TestCustomParameters(t *testing.T) {
	w := newWorld(t)
	w.env = append(w.env, "TERRACE_CLOUD=local")
	w.withInput("from stdin\r\n", "add-custom", "--key", "one").exited(0).omits("from stdin")
	w.withInput("two\nlines\n", "ac", "-k", "team/two").exited(0)
	w.withInput("", "add-custom", "--key", "empty").exited(1).says("empty")
	expect.Equal(t, "one line", w.ok("get-custom", "--key", "one").stdout, "from stdin\n")
	expect.Equal(t, "two lines", w.ok("gc", "-k", "team/two").stdout, "two\nlines\n")

	w.ok("add-custom", "--key", "one", "--value", "from stdin").says("already")
	w.exits(1, "add-custom", "--key", "one", "--value", "another").says("--overwrite").omits("another")
	w.ok("add-custom", "--key", "one", "--value", "another", "--overwrite")
	expect.Equal(t, "replaced", w.ok("get-custom", "--key", "one").stdout, "another\n")

	expect.Equal(t, "list", w.ok("list-custom").stdout, "one\nteam/two\n")
	w.ok("delete-custom", "--key", "one").omits("warning")
	w.ok("delete-custom", "--key", "one").says("there was no parameter one")
	w.exits(1, "get-custom", "--key", "one").says("no parameter")
}
