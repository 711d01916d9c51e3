package tools

import (
	"fmt"
	"slices"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// Status is where a build stands.
type Status string

// The statuses.
const (
	Queued     Status = "queued"
	InProgress Status = "in_progress"
	Ready      Status = "ready"
	Failed     Status = "error"
	Disabled   Status = "disabled"
)

func (s Status) downloading() bool { return s == Queued || s == InProgress }

// Action is a change to a tool, named as its command is.
type Action string

// The actions.
const (
	Add        Action = "add"
	Retry      Action = "retry"
	SetDefault Action = "default"
	Disable    Action = "disable"
	Enable     Action = "enable"
	Delete     Action = "delete"
)

var actionsOf = map[Status][]Action{
	Ready:    {SetDefault, Disable},
	Failed:   {Retry, Disable},
	Disabled: {Enable, Delete},
}

var participles = map[Action]string{
	Add: "added again", Retry: "retried", SetDefault: "made the default", Disable: "disabled", Enable: "enabled", Delete: "deleted",
}

// Actions lists what the status allows.
func (s Status) Actions() []Action { return append([]Action{}, actionsOf[s]...) }

func (s Status) allows(action Action) bool { return slices.Contains(actionsOf[s], action) }

// refuse is the error for an action that a build's status does not allow.
func (t Target) refuse(build *Build, action Action) error {
	var fix string
	switch {
	case build.Status.downloading():
		fix = "wait for the download to end"
	case action == Delete:
		fix = "disable it first, with " + t.on(build, Disable)
	case build.Status == Failed && action != Enable:
		fix = "download it again with " + t.on(build, Retry)
	case build.Status == Disabled && action != Disable:
		fix = "enable it first, with " + t.on(build, Enable)
	}
	return diag.Errorf(diag.Pos{}, fix, "%s cannot be %s: its status is %s", build, participles[action], build.Status)
}

// Target is the flags with which a suggested command reaches the environment.
type Target string

func (t Target) command(words ...string) string {
	text := "terrace tool"
	for _, word := range append(words, string(t)) {
		if word != "" {
			text += " " + word
		}
	}
	return fmt.Sprintf("`%s`", text)
}

func (t Target) on(build *Build, action Action) string {
	return t.command(string(action), build.Name.String(), platformFlags(build.Platform))
}
