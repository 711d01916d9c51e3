package pipelines

import (
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
)

// The bounds of a session, in seconds, as STS has them.
const shortestSession, longestSession = 900, 43200

// repository takes nil for a configuration without the block.
func (d *decoder) repository(block *hcl.Block) Repository {
	content := &hcl.BodyContent{}
	if block != nil {
		content = d.content(block, []string{"deploy_branch_name", "consolidate_added_or_changed", "consolidate_deleted"})
	}
	return Repository{
		DeployBranch:       optional[string](d, content, "deploy_branch_name").or(Setting[string]{Value: "main"}),
		ConsolidateChanged: optional[bool](d, content, "consolidate_added_or_changed").or(Setting[bool]{Value: true}),
		ConsolidateDeleted: optional[bool](d, content, "consolidate_deleted"),
	}
}

func (d *decoder) environment(block *hcl.Block) environment {
	content := d.content(block, nil, "filter", "authentication")
	env := environment{name: Setting[string]{block.Labels[0], new(posOf(block.DefRange))}, oidc: d.authentication(block, content)}
	if filter := d.exactlyOne(block, content, "filter"); filter != nil {
		env.patterns = d.patterns(required[[]string](d, filter, d.content(filter, []string{"paths"}), "paths"))
	}
	return env
}

func (d *decoder) patterns(paths Setting[[]string]) (patterns []string) {
	if paths.From == nil {
		return nil
	}
	for _, written := range paths.Value {
		pattern := path.Clean(written)
		switch {
		case written == "" || !doublestar.ValidatePattern(pattern):
			d.mistake(*paths.From, `write one such as "prod/*"`, "%q is no path glob", written)
		case path.IsAbs(pattern) || strings.HasPrefix(pattern+"/", "../"):
			d.mistake(*paths.From, "paths start in the folder that holds "+globalDir, "%q can match no unit", written)
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

// authentication reads that block of an environment or a unit. It returns nil after a mistake.
func (d *decoder) authentication(parent *hcl.Block, within *hcl.BodyContent) *OIDC {
	block := d.exactlyOne(parent, within, "authentication")
	if block != nil {
		block = d.exactlyOne(block, d.content(block, nil, oidcBlock), oidcBlock)
	}
	if block == nil {
		return nil
	}
	content := d.content(block, []string{"account_id", "plan_iam_role_arn", "apply_iam_role_arn", "plan_iam_role", "apply_iam_role", "region", "session_duration"})
	oidc := &OIDC{
		Account: required[string](d, block, content, "account_id"),
		Region:  optional[string](d, content, "region"), Seconds: optional[int](d, content, "session_duration"),
	}
	oidc.PlanRole, oidc.ApplyRole = d.role(block, content, "plan_iam_role", oidc.Account), d.role(block, content, "apply_iam_role", oidc.Account)
	if seconds := oidc.Seconds; seconds.From != nil && (seconds.Value < shortestSession || seconds.Value > longestSession) {
		d.mistake(*seconds.From, "", "session_duration must be from %d to %d seconds", shortestSession, longestSession)
	}
	return oidc
}

// role accepts the name with and without _arn, since Gruntwork's manual has both.
func (d *decoder) role(block *hcl.Block, content *hcl.BodyContent, short string, account Setting[string]) Setting[string] {
	name := short + "_arn"
	if alias := content.Attributes[short]; alias != nil && content.Attributes[name] != nil {
		d.mistake(posOf(alias.Range), "keep "+name, "%s and %s are the same setting", short, name)
	} else if alias != nil {
		name = short
	}
	role := required[string](d, block, content, name)
	switch parts := strings.SplitN(role.Value, ":", 6); {
	case role.From == nil:
	case len(parts) < 6 || parts[0] != "arn":
		d.mistake(*role.From, "write arn:aws:iam::ACCOUNT:role/NAME", "%q is no role's ARN", role.Value)
	case account.From != nil && parts[4] != account.Value:
		d.mistake(*role.From, "correct one of the two", "this role is in account %s, but account_id is %s", parts[4], account.Value)
	}
	return role
}
