package view

import (
	"fmt"

	"github.com/terrace-iac/terrace/host/internal/frontend/terragrunt/pipelines"
)

func settingRow[T any](name string, setting pipelines.Setting[T]) []Cell {
	from := "default"
	if setting.From != nil {
		from = setting.From.String()
	}
	return Row(name, fmt.Sprint(setting.Value), from)
}

// PipelinesConfig writes what applies to a repository and its units, and where it is written.
func PipelinesConfig(s Screen, overview pipelines.Overview) {
	headings, r := []string{"SETTING", "VALUE", "FROM"}, overview.Repository
	s.Line(Bold, "Repository %s", overview.Root)
	s.Table(headings, [][]Cell{
		settingRow("deploy_branch_name", r.DeployBranch), settingRow("consolidate_added_or_changed", r.ConsolidateChanged), settingRow("consolidate_deleted", r.ConsolidateDeleted),
	})
	for _, unit := range overview.Units {
		s.Line(Bold, "\nUnit %s", unit.Path)
		if unit.Kind == nil {
			s.Line(Yellow, "No authentication block applies to it, so it cannot run.")
			continue
		}
		var rows [][]Cell
		if unit.Environment != nil {
			rows = append(rows, settingRow("environment", *unit.Environment))
		}
		rows = append(rows, settingRow("authentication", *unit.Kind))
		s.Table(headings, append(rows, authenticationRows(unit.Authentication)...))
	}
}

func authenticationRows(auth pipelines.Authentication) [][]Cell {
	switch {
	case auth.AWS != nil:
		o := auth.AWS
		return [][]Cell{
			settingRow("account_id", o.Account), settingRow("plan_iam_role_arn", o.PlanRole), settingRow("apply_iam_role_arn", o.ApplyRole),
			settingRow("region", o.Region), settingRow("session_duration", o.Seconds),
		}
	case auth.Azure != nil:
		o := auth.Azure
		return [][]Cell{
			settingRow("tenant_id", o.Tenant), settingRow("subscription_id", o.Subscription),
			settingRow("plan_client_id", o.PlanClient), settingRow("apply_client_id", o.ApplyClient),
		}
	case auth.Google != nil:
		o := auth.Google
		return [][]Cell{
			settingRow("workload_identity_provider_id", o.Provider),
			settingRow("plan_service_account_email", o.PlanAccount), settingRow("apply_service_account_email", o.ApplyAccount),
		}
	case auth.Custom != nil:
		return [][]Cell{settingRow("auth_provider_cmd", auth.Custom.Command)}
	}
	return nil
}

// PipelinesChanges writes the units of each job, with their reasons.
func PipelinesChanges(s Screen, changes *pipelines.Changes) {
	if len(changes.Units) == 0 {
		s.Line(Plain, "%s", changes.Nothing())
		return
	}
	var rows [][]Cell
	for i, job := range changes.Jobs {
		for _, name := range job.Units {
			unit := changes.Units[len(rows)]
			reason := spaced(unit.Reasons[0].Cause) + " " + unit.Reasons[0].File
			if more := len(unit.Reasons) - 1; more > 0 {
				reason += fmt.Sprintf(", and %d more", more)
			}
			rows = append(rows, Row(fmt.Sprint(i+1, " ", job.Kind), name, string(unit.Kind), reason))
		}
	}
	s.Table([]string{"JOB", "UNIT", "CHANGE", "REASON"}, rows)
}
