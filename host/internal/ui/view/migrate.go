package view

import (
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/model/plan"
	"github.com/terrace-iac/terrace/host/internal/ops/migrate"
)

// MigrationReport draws the three lists of migrate-validate.
func MigrationReport(s Screen, report migrate.Report) {
	s.migrationFindings("Created or deleted, though the step has a resource of that type and name:", report.Misplaced)
	fmt.Fprintln(s)
	s.migrationFindings("Created or deleted, and of a type in the import file:", report.Missed)
	fmt.Fprintln(s)
	s.migrationFindings("Changed in place:", report.Changed)
}

func (s Screen) migrationFindings(heading string, findings []migrate.Finding) {
	s.Line(Bold, "%s", heading)
	if len(findings) == 0 {
		s.Line(Dim, "  none")
	}
	for _, finding := range findings {
		prefix := ""
		if finding.Drift {
			prefix = "drift: "
		}
		planLines(s, plan.Draw([]plan.Change{finding.Change}, prefix))
	}
}
