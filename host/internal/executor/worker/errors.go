package worker

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
)

// Failure is the error of a command that failed.
type Failure struct {
	// Command is the tool and its subcommand, such as "tofu plan".
	Command string
	// Diagnostics are the tool's own errors, masked, with file and line.
	Diagnostics string
	// UnsavedState is the path of a state that an apply could not give to the backend.
	UnsavedState string
}

func (f *Failure) Error() string { return f.Command + " failed:\n" + f.Diagnostics }

// addHints adds what the backend knows about a failure.
func addHints(err error, hints map[string]string) {
	failure, failed := errors.AsType[*Failure](err)
	if !failed {
		return
	}
	for _, phrase := range slices.Sorted(maps.Keys(hints)) {
		if strings.Contains(failure.Diagnostics, phrase) {
			failure.Diagnostics += "\n" + hints[phrase]
		}
	}
}

// StateLocked is the error when someone else holds the state's lock.
type StateLocked struct {
	ID, Who, Operation, Created string
}

func (e *StateLocked) Error() string {
	return fmt.Sprintf("the state is locked by %s since %s (%s, lock ID %s)", e.Who, e.Created, e.Operation, e.ID)
}

var lockField = regexp.MustCompile(`(?m)^ +(ID|Who|Operation|Created): +(.*)$`)

// parseStateLocked returns nil unless the diagnostics name a lock's holder.
func parseStateLocked(diagnostics string) *StateLocked {
	_, rest, refused := strings.Cut(diagnostics, "Error acquiring the state lock")
	_, info, named := strings.Cut(rest, "Lock Info:")
	if !refused || !named {
		return nil
	}
	fields := map[string]string{}
	for _, match := range lockField.FindAllStringSubmatch(info, 4) {
		fields[match[1]] = match[2]
	}
	if fields["ID"] == "" {
		return nil
	}
	return &StateLocked{ID: fields["ID"], Who: fields["Who"], Operation: fields["Operation"], Created: fields["Created"]}
}

// maskedError keeps its cause for errors.Is, and the cause's secrets out of its text.
type maskedError struct {
	text  string
	cause error
}

func maskError(err error, secrets *mask.Masker) error {
	return &maskedError{text: secrets.String(err.Error()), cause: err}
}

func (e *maskedError) Error() string { return e.text }
func (e *maskedError) Unwrap() error { return e.cause }
