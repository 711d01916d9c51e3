package view

import (
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/ops/doctor"
	"github.com/terrace-iac/terrace/internal/words"
)

var checkColors = map[doctor.Status]Color{doctor.OK: Green, doctor.Warning: Yellow, doctor.Failed: Red, doctor.Skipped: Dim}

// Checkup writes a line for each check, and the way out below one that has any.
func Checkup(s Screen, report *doctor.Report) {
	const indent = 22
	failures := 0
	for _, check := range report.Checks {
		text := check.Detail
		if check.Subject != "" {
			text = check.Subject + ": " + text
		}
		if check.Fix != "" {
			text += "\nfix: " + check.Fix
		}
		if check.Status == doctor.Failed {
			failures++
		}
		fmt.Fprintf(s, "%s %-12s %s\n", s.Paint(checkColors[check.Status], fmt.Sprintf("%-8s", check.Status)), check.Name, s.Paint(Plain, hanging(text, indent)))
	}
	if report.Healthy {
		s.Line(Green, "\nNo check failed.")
	} else {
		s.Line(Red, "\n%s failed.", words.Count(failures, "check"))
	}
}
