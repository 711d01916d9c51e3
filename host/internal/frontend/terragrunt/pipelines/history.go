package pipelines

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// mostCommits bounds the questions that a run puts to the forge.
const mostCommits = 200

// Commit is one that the deploy branch got.
type Commit struct {
	ID string
	// ByForge says that its message is that of a merged pull request.
	ByForge bool
	// Files are those that it changes, named as a Reason's.
	Files []string
}

var forgeMessage = regexp.MustCompile(`^(Merge pull request #\d+|[^\n]*\(#\d+\)(\n|$))|\nSee merge request \S*!\d+`)

// CommitsSince returns those that lead from a commit to head. It leaves out the commits of merged branches.
func (p *Project) CommitsSince(ctx context.Context, base string) ([]Commit, error) {
	args := []string{"rev-list", "--first-parent", "--parents", fmt.Sprint("--max-count=", mostCommits+1), p.head.commit}
	if base != "" {
		args = append(args, "^"+base)
	}
	listed, err := p.clone.git(ctx, args...)
	if err != nil {
		return nil, err
	}
	if strings.Count(listed, "\n") >= mostCommits {
		return nil, fmt.Errorf("more than %d commits are not applied yet", mostCommits)
	}
	var commits []Commit
	for line := range strings.Lines(listed) {
		ids := append(strings.Fields(line), "")
		message, err := p.clone.git(ctx, "log", "-1", "--no-show-signature", "--format=%B", ids[0])
		if err != nil {
			return nil, err
		}
		files, err := p.clone.changedFiles(ctx, ids[1], ids[0])
		if err != nil {
			return nil, err
		}
		fromRoot := func(file string) string { return p.head.name(filepath.Join(p.head.top, file)) }
		commits = append(commits, Commit{ID: ids[0], ByForge: forgeMessage.MatchString(message), Files: each(files, fromRoot)})
	}
	return commits, nil
}

// ProposedHead returns the pull request's head if that is what is planned, alone or merged into its target. Otherwise it returns head.
func (p *Project) ProposedHead(ctx context.Context) string {
	if proposed := p.request.Trigger.ProposedHead; proposed != "" && p.clone.contains(ctx, p.head.commit, proposed) {
		return proposed
	}
	return p.head.commit
}
