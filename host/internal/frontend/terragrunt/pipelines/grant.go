package pipelines

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// customRun is a run of a custom command. Terragrunt asks several times in a row, which share one.
// A later command must not get that answer, whose lifetime terrace does not know.
type customRun struct {
	unit   string
	minute int64
}

// unitEnv returns the variables that Terragrunt itself gets when it runs the broker's unit. For its own calls,
// such as get_aws_account_id(), it takes nothing but fixed keys from an answer, and the unit's has none.
func (b *broker) unitEnv(ctx context.Context) (env []string, err error) {
	unit := member{b.tree, b.unit}
	auth, err := b.project.authentication(ctx, unit, b.access)
	if err != nil {
		return nil, err
	}
	var variables map[string]string
	switch {
	case b.access.Own:
	case auth.AWS != nil:
		shared, credentials, err := b.project.assume(ctx, auth, b.access)
		if err != nil {
			return nil, err
		}
		b.group.Go(func() { shared.keepRenewed(b.serving) })
		variables, err = b.withoutRivals(ctx, auth, credentials.FileEnv)
		if err != nil {
			return nil, err
		}
	case !auth.tradesToken():
		variables, err = b.jobVariables(ctx, b.unit, auth)
		if err != nil {
			return nil, err
		}
	}
	b.handOut(answer{Envs: variables})
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		env = append(env, name+"="+variables[name])
	}
	return env, nil
}

func (b *broker) answerFor(ctx context.Context, folder string) (answer, error) {
	if !within(filepath.Clean(folder), b.tree.top) {
		return answer{}, fmt.Errorf("%s cannot authenticate: it is outside the repository", folder)
	}
	unit := member{b.tree, b.tree.name(folder)}
	auth, err := b.project.authentication(ctx, unit, b.access)
	if _, has := errors.AsType[unauthenticated](err); has && b.unit == "" {
		return b.handOut(answer{}), nil
	}
	if err != nil {
		return answer{}, err
	}
	var given answer
	switch {
	case b.access.Own:
		given.Envs, err = b.project.ownVariables(ctx, auth, b.access)
	case auth.tradesToken():
		given.Envs, err = b.identityVariables(ctx, unit.name, auth)
	case auth.Custom != nil:
		given, err = b.customAnswer(ctx, unit, auth)
	default:
		given.Envs, err = b.jobVariables(ctx, unit.name, auth)
	}
	if err != nil {
		return answer{}, err
	}
	return b.handOut(given), nil
}

func (b *broker) identityVariables(ctx context.Context, unit string, auth *Authentication) (env map[string]string, err error) {
	switch {
	case auth.AWS != nil:
		env, err = b.roleVariables(ctx, unit, auth)
	case auth.Azure != nil:
		env, err = b.azureVariables(auth)
	case auth.Google != nil:
		env, err = b.googleVariables(auth)
	}
	if err != nil {
		return nil, err
	}
	return b.withoutRivals(ctx, auth, env)
}

// roleVariables gives the broker's unit the files that are renewed. Any other folder is only read, and gets
// the keys themselves, so that Terragrunt's own calls for it go to its account and not to the unit's.
func (b *broker) roleVariables(ctx context.Context, unit string, auth *Authentication) (map[string]string, error) {
	_, credentials, err := b.project.assume(ctx, auth, b.access)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	if b.unit != "" {
		maps.Copy(env, credentials.FileEnv)
	}
	if unit != b.unit || len(env) == 0 {
		maps.Copy(env, credentials.Env)
		maps.Copy(env, credentials.SecretEnv)
	}
	return env, nil
}

// withoutRivals empties the job's own credentials that Withhold left, as it does for a block that only an earlier commit has.
func (b *broker) withoutRivals(ctx context.Context, auth *Authentication, variables map[string]string) (map[string]string, error) {
	rivals, err := b.project.rivalVariables(ctx, auth, b.access)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	for name := range b.inherited() {
		if slices.Contains(rivals, name) {
			env[name] = ""
		}
	}
	maps.Copy(env, variables)
	return env, nil
}

// jobVariables gives back the job's own credentials.
func (b *broker) jobVariables(ctx context.Context, unit string, auth *Authentication) (map[string]string, error) {
	env := map[string]string{}
	allowed, err := b.project.mayActAsJob(ctx, unit)
	if !allowed {
		return env, err
	}
	maps.Copy(env, b.project.signIn.withheld)
	if auth.Custom != nil {
		return env, nil
	}
	// A job may leave it to the providers to trade its token, as Azure's do.
	for _, name := range b.access.Tokens.variables() {
		if value := b.access.Tokens.Getenv(name); value != "" {
			env[name] = value
		}
	}
	return env, nil
}

func (b *broker) customAnswer(ctx context.Context, unit member, auth *Authentication) (answer, error) {
	run := customRun{unit.name, time.Now().Unix() / 60}
	given, err := b.custom.Get(run, func() (answer, error) { return b.project.runCustom(ctx, unit, auth.Custom, b.access) })
	if err != nil {
		return answer{}, err
	}
	env, err := b.jobVariables(ctx, unit.name, auth)
	maps.Copy(env, given.Envs)
	given.Envs = env
	return given, err
}

// handOut also undoes what other answers have set, since Terragrunt lays a dependency's answer over its unit's.
func (b *broker) handOut(given answer) answer {
	b.mu.Lock()
	defer b.mu.Unlock()
	env, inherited := map[string]string{}, b.inherited()
	for name := range b.handedOut {
		env[name] = inherited[name]
	}
	maps.Copy(env, given.Envs)
	for name := range given.Envs {
		b.handedOut[name] = true
	}
	if given.Keys != nil || given.Role != nil {
		for _, name := range keyVariables {
			b.handedOut[name] = true
		}
	}
	given.Envs = env
	return given
}

// inherited returns the variables that Terragrunt has before any answer.
func (b *broker) inherited() map[string]string {
	env := map[string]string{}
	for _, pair := range b.project.request.Env {
		name, value, _ := strings.Cut(pair, "=")
		env[name] = value
	}
	return env
}
