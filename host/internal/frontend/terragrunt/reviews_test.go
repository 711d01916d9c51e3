package terragrunt

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/frontend/terragrunt/pipelines"
	"github.com/terrace-iac/terrace/host/internal/model/removals"
	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

func findMerged(_ context.Context, commit string) (sdk.Merged, error) {
	list := removals.List{Commit: "aa", Lines: []string{"destroy " + commit + " x.y"}}.Markdown()
	if commit == "down" {
		return sdk.Merged{}, errors.New("no answer")
	}
	return map[string]sdk.Merged{
		"reviewed": {PullRequest: 1, Head: "aa", Markdown: list},
		"stale":    {PullRequest: 2, Head: "bb", Markdown: list},
		"silent":   {PullRequest: 3, Head: "aa"},
	}[commit], nil
}

func changeBy(kind pipelines.Kind, cause pipelines.Cause, file string) *pipelines.Change {
	return &pipelines.Change{Kind: kind, Reasons: []pipelines.Reason{{Cause: cause, File: file}}}
}

func TestWhatTheCommitsOfAnApplyApprove(t *testing.T) {
	for commits, want := range map[string]struct{ shown, gap, pushedUnits string }{
		"reviewed":        {shown: "destroy reviewed x.y"},
		"stale":           {gap: "pull request 2 was last planned at aa, and merged at bb"},
		"silent":          {gap: "pull request 3 has no comment"},
		"down pushed":     {gap: "no answer"},
		"lagging":         {gap: "names no pull request"},
		"pushed":          {pushedUnits: "pushed shared generated"},
		"pushed silent":   {gap: "pull request 3", pushedUnits: "pushed"},
		"reviewed pushed": {shown: "destroy reviewed x.y", pushedUnits: "pushed"},
		"":                {},
	} {
		var history []pipelines.Commit
		for id := range strings.FieldsSeq(commits) {
			history = append(history, pipelines.Commit{ID: id, ByForge: id == "lagging", Files: []string{id, "shared"}})
		}
		read := readReviews(t.Context(), history, findMerged)
		var pushedUnits []string
		for _, file := range []string{"pushed", "shared", "generated"} {
			if read.onlyPushed(changeBy(pipelines.Changed, pipelines.OwnFile, file)) {
				pushedUnits = append(pushedUnits, file)
			}
		}
		expect.Equal(t, commits+": shown", strings.Join(read.shown, "\n"), want.shown)
		expect.Equal(t, commits+": the units that need no review", strings.Join(pushedUnits, " "), want.pushedUnits)
		expect.Equal(t, commits+": gaps", len(read.gaps) > 0, want.gap != "")
		expect.Text(t, commits+": gaps", strings.Join(read.gaps, "\n"), want.gap)
		expect.Equal(t, commits+": a unit that only --all takes", read.onlyPushed(changeBy(pipelines.Changed, pipelines.AllUnits, "")), false)
		expect.Equal(t, commits+": a deletion", read.onlyPushed(changeBy(pipelines.Deleted, pipelines.OwnFile, "shared")), strings.HasPrefix(commits, "pushed"))
	}
}
