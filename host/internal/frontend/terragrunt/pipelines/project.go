package pipelines

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
	"github.com/terrace-iac/terrace/host/internal/executor/worker"
)

// Request is what a command was asked to do.
type Request struct {
	// Dir is where the command runs, and Home terrace's own folder.
	Dir, Home string
	Trigger   Trigger
	// Base and Head replace the trigger's.
	Base, Head string
	// Apply is nil to let the trigger decide.
	Apply *bool
	// Selection widens or narrows the units that the commits change.
	Selection Selection
	// Env is the environment of git and Terragrunt.
	Env []string
}

// Project is a clone, with private checkouts of the commits that a command needs.
type Project struct {
	// Apply says that the run applies, and so takes the apply roles.
	Apply bool
	// Name is that of the clone's folder, and Within the path of the configuration's root in it.
	Name, Within string
	// WorkDir is this command's alone until Close.
	WorkDir string
	// Pending are the units that earlier runs skipped. Compare adds those that are not excluded.
	Pending []string

	request Request
	clone   clone
	lock    *flock.Flock
	head    *tree
	bases   []*tree
	signIn  signIn
}

// Open checks out the head commit and reads its configuration.
func Open(ctx context.Context, request Request) (_ *Project, err error) {
	if err := checkEnvironment(request.Env); err != nil {
		return nil, err
	}
	repository, within, err := openClone(ctx, request.Dir, request.Env)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(request.Head, request.Trigger.Head, "HEAD")
	commit := repository.commit(ctx, name)
	if commit == "" {
		return nil, repository.lacks(ctx, fmt.Sprintf("the head %q", name), "check the name, or fetch it")
	}
	p := &Project{Name: filepath.Base(repository.top), request: request, clone: repository}
	if err := p.claimWorkDir(ctx); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, p.Close(ctx))
		}
	}()
	p.head = &tree{commit: commit, top: filepath.Join(p.WorkDir, "head", p.Name)}
	if err := p.clone.checkOut(ctx, commit, p.head.top); err != nil {
		return nil, err
	}
	p.head.root = findRoot(filepath.Join(p.head.top, within))
	p.Within = relative(p.head.top, p.head.root)
	if p.head.config, err = loadConfig(p.head.root); err != nil {
		return nil, err
	}
	if p.Apply, err = applies(request, p.DeployBranch()); err != nil {
		return nil, err
	}
	if err := p.checkDeployBranch(ctx); err != nil {
		return nil, err
	}
	return p, nil
}

// checkDeployBranch keeps a branch from getting the apply roles by naming itself as the deploy branch.
func (p *Project) checkDeployBranch(ctx context.Context) error {
	t := p.request.Trigger
	if !p.Apply || t.DefaultBranch == "" || t.DefaultBranch == t.Branch {
		return nil
	}
	tip := p.clone.branch(ctx, t.DefaultBranch)
	if tip == "" {
		return p.clone.lacks(ctx, fmt.Sprintf("the default branch %q", t.DefaultBranch), "fetch it")
	}
	agreed, err := p.earlier(ctx, tip, "default")
	if err != nil {
		return err
	}
	if agreed.configErr != nil {
		return agreed.configErr
	}
	if name := agreed.config.Repository.DeployBranch.Value; name != t.Branch {
		return diag.Errorf(diag.Pos{}, "merge the change of deploy_branch_name into the default branch first",
			"branch %q names itself as the deploy branch, but the default branch %q names %q", t.Branch, t.DefaultBranch, name)
	}
	return nil
}

// earlier checks out another commit than head, and reads its configuration.
func (p *Project) earlier(ctx context.Context, commit, folder string) (*tree, error) {
	t := &tree{commit: commit, top: filepath.Join(p.WorkDir, folder, p.Name)}
	t.root = filepath.Join(t.top, p.Within)
	if commit != "" {
		if err := p.clone.checkOut(ctx, commit, t.top); err != nil {
			return nil, err
		}
	}
	t.config, t.configErr = loadConfig(t.root)
	if t.configErr != nil {
		t.configErr = fmt.Errorf("in commit %s: %s", Short(commit), strings.TrimSpace(t.configErr.Error()))
	}
	return t, nil
}

// claimWorkDir takes the first folder that is free. So it is mostly the same one, whose path can show in a plan.
func (p *Project) claimWorkDir(ctx context.Context) (err error) {
	parent := filepath.Join(p.request.Home, "work", fmt.Sprintf("pipelines-%.4x", sha256.Sum256([]byte(p.clone.top))))
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return fmt.Errorf("%w; set TERRACE_HOME to a folder that you can write", err)
	}
	// Terragrunt and git report real paths.
	if parent, err = filepath.EvalSymlinks(parent); err != nil {
		return err
	}
	for slot := 1; ; slot++ {
		p.WorkDir = filepath.Join(parent, fmt.Sprint(slot))
		p.lock = flock.New(p.WorkDir + ".lock")
		locked, err := p.lock.TryLock()
		if err != nil {
			return err
		}
		// Checkouts that are still there are a killed terrace's, whose Terragrunt may be at work in them.
		if locked && !p.inUse(ctx) {
			return p.removeCheckouts(ctx)
		}
		if err := p.lock.Close(); err != nil || ctx.Err() != nil {
			return cmp.Or(err, context.Cause(ctx))
		}
	}
}

func (p *Project) inUse(ctx context.Context) bool {
	folders, _ := os.ReadDir(filepath.Join(p.WorkDir, "units"))
	probe, busy := context.WithCancel(ctx)
	defer busy()
	return slices.ContainsFunc(folders, func(folder fs.DirEntry) bool {
		return worker.AwaitFolder(probe, filepath.Join(p.WorkDir, "units", folder.Name()), busy) != nil
	})
}

// UnitDir is the work folder of a unit.
func (p *Project) UnitDir(name string) string {
	return filepath.Join(p.WorkDir, "units", fmt.Sprintf("%.8x", sha256.Sum256([]byte(name))))
}

func (p *Project) removeCheckouts(ctx context.Context) error {
	checkouts, _ := os.ReadDir(p.WorkDir)
	var errs []error
	for _, checkout := range checkouts {
		if dir := filepath.Join(p.WorkDir, checkout.Name()); checkout.Name() != "units" {
			errs = append(errs, p.clone.removeCheckout(ctx, filepath.Join(dir, p.Name)), os.RemoveAll(dir))
		}
	}
	return errors.Join(errs...)
}

// Close removes the checkouts.
func (p *Project) Close(ctx context.Context) error {
	return errors.Join(p.removeCheckouts(ctx), p.lock.Close())
}

// Head returns the commit that is planned or applied.
func (p *Project) Head() string { return p.head.commit }

// Trigger returns why the command runs.
func (p *Project) Trigger() Trigger { return p.request.Trigger }

// DeployBranch returns the branch that is applied.
func (p *Project) DeployBranch() string { return p.head.config.Repository.DeployBranch.Value }

// applies is the only place that grants the apply role.
func applies(request Request, deployBranch string) (bool, error) {
	t := request.Trigger
	switch {
	case request.Apply == nil:
		return !t.Proposed && t.Pushed && t.Branch == deployBranch, nil
	case !*request.Apply:
		return false, nil
	case t.Proposed:
		return false, diag.Errorf(diag.Pos{}, "drop --apply: the merge applies it", "a pull request is never applied, and this is a %s event", t.Event)
	case t.Event != "" && t.Branch != deployBranch:
		return false, diag.Errorf(diag.Pos{}, "drop --apply, or run the job on that branch", "in CI, only the deploy branch %q is applied, and this job is on %q", deployBranch, t.Branch)
	}
	return true, nil
}
