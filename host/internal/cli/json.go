package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/host/internal/ui/view"
)

// show prints a result as JSON if that was asked for, and else through its view.
func show[T any](c *invocation, result T, draw func(view.Screen, T)) error {
	if c.on("json") {
		return writeJSON(c.stdout, result)
	}
	draw(c.stdout, result)
	return nil
}

// writtenPaths is the result of a command that writes files or folders.
type writtenPaths struct {
	Format int      `json:"format"`
	Paths  []string `json:"paths"`
}

func showPaths(c *invocation, paths []string) error {
	return show(c, writtenPaths{event.Format, append([]string{}, paths...)}, func(s view.Screen, _ writtenPaths) {
		for _, path := range paths {
			s.Line(view.Plain, "%s", path)
		}
	})
}

func writeJSON[T any](w io.Writer, result T) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(result); err != nil {
		return fmt.Errorf("write JSON: %w", err)
	}
	return nil
}

// runCommand makes sure that a reader of JSON gets some, even if the command
// fails before it has a result.
func (c *invocation) runCommand(ctx context.Context) error {
	watched := &watchedWriter{Writer: c.stdout.Writer}
	c.stdout.Writer = watched
	err := c.refuseFlags()
	if err == nil {
		err = c.command.run(ctx, c)
	}
	var status exitStatus
	if err != nil && c.on("json") && !watched.used && !errors.As(err, &status) && !c.resumes {
		_ = json.NewEncoder(c.stdout).Encode(failure{event.Format, c.secrets.String(err.Error())}) // The message is on standard error too.
	}
	return err
}

type failure struct {
	Format int    `json:"format"`
	Error  string `json:"error"`
}

type watchedWriter struct {
	io.Writer
	used bool
}

func (w *watchedWriter) Write(p []byte) (int, error) {
	w.used = true
	return w.Writer.Write(p)
}
