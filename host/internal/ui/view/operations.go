package view

import (
	"github.com/terrace-iac/terrace/host/internal/model/event"
	"github.com/terrace-iac/terrace/internal/words"
	"github.com/terrace-iac/terrace/sdk"
)

var pastTense = map[sdk.Verb]string{sdk.VerbCreate: "Created", sdk.VerbUpdate: "Updated", sdk.VerbDelete: "Deleted", sdk.VerbKeep: "Kept"}

// OperationText says what happened to one of terrace's own resources.
func OperationText(operation event.Operation) string {
	text := pastTense[operation.Verb] + " " + operation.Kind + " " + operation.Name
	if operation.Note != "" {
		text += ": " + operation.Note
	}
	return text
}

// Operations writes the result of a command that sets an environment up, or takes it down.
func Operations(s Screen, operations []event.Operation, dryRun bool) {
	var rows [][]Cell
	changes := 0
	for _, operation := range operations {
		rows = append(rows, Row(string(operation.Verb), operation.Kind, operation.Name, operation.Note))
		if operation.Verb != sdk.VerbKeep {
			changes++
		}
	}
	if dryRun && len(rows) > 0 {
		s.Table([]string{"WOULD", "KIND", "NAME", "NOTE"}, rows)
	}
	switch {
	case changes == 0:
		s.Line(Plain, "No resource needs a change.")
	case dryRun:
		s.Line(Plain, "A dry run: none of these %s was made.", words.Count(changes, "change"))
	default:
		s.Line(Green, "Done, with %s.", words.Count(changes, "change"))
	}
}
