package pipelines

import (
	"path"
	"regexp"
	"strings"

	"github.com/anmitsu/go-shlex"
	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"
)

// The bounds of a session, in seconds, as STS has them.
const shortestSession, longestSession = 900, 43200

var (
	workloadProvider = regexp.MustCompile(`^projects/[^/\s]+/locations/[^/\s]+/workloadIdentityPools/[^/\s]+/providers/[^/\s]+$`)
	emailAddress     = regexp.MustCompile(`^[\w.-]+@[\w.-]+$`)
)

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
	env := environment{name: Setting[string]{block.Labels[0], new(posOf(block.DefRange))}, auth: d.authentication(block, content)}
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

// authentication reads that block of an environment or a unit.
func (d *decoder) authentication(parent *hcl.Block, within *hcl.BodyContent) Authentication {
	outer := d.exactlyOne(parent, within, "authentication")
	if outer == nil {
		return Authentication{}
	}
	blocks := d.content(outer, nil, awsBlock, azureBlock, googleBlock, customBlock).Blocks
	if len(blocks) == 0 {
		return Authentication{Kind: &Setting[string]{jobsOwn, new(posOf(outer.DefRange))}}
	}
	block := blocks[0]
	for _, extra := range blocks[1:] {
		d.mistake(posOf(extra.DefRange), "keep one of the two", "an authentication block holds only one block, and %s is at %s", block.Type, posOf(block.DefRange))
	}
	auth := Authentication{Kind: &Setting[string]{block.Type, new(posOf(block.DefRange))}}
	switch block.Type {
	case awsBlock:
		auth.AWS = d.awsOIDC(block)
	case azureBlock:
		auth.Azure = d.azureOIDC(block)
	case googleBlock:
		auth.Google = d.googleOIDC(block)
	case customBlock:
		auth.Custom = d.custom(block)
	}
	return auth
}

func (d *decoder) azureOIDC(block *hcl.Block) *AzureOIDC {
	content := d.content(block, []string{"tenant_id", "subscription_id", "plan_client_id", "apply_client_id"})
	return &AzureOIDC{
		Tenant:       required[string](d, block, content, "tenant_id"),
		Subscription: required[string](d, block, content, "subscription_id"),
		PlanClient:   required[string](d, block, content, "plan_client_id"),
		ApplyClient:  required[string](d, block, content, "apply_client_id"),
	}
}

func (d *decoder) googleOIDC(block *hcl.Block) *GoogleOIDC {
	content := d.content(block, []string{"workload_identity_provider_id", "plan_service_account_email", "apply_service_account_email"})
	oidc := &GoogleOIDC{
		Provider:     required[string](d, block, content, "workload_identity_provider_id"),
		PlanAccount:  required[string](d, block, content, "plan_service_account_email"),
		ApplyAccount: required[string](d, block, content, "apply_service_account_email"),
	}
	if provider := oidc.Provider; provider.From != nil && !workloadProvider.MatchString(provider.Value) {
		d.mistake(*provider.From, "write projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME", "%q is no workload identity provider", provider.Value)
	}
	for _, account := range []Setting[string]{oidc.PlanAccount, oidc.ApplyAccount} {
		if account.From != nil && !emailAddress.MatchString(account.Value) {
			d.mistake(*account.From, "write NAME@PROJECT.iam.gserviceaccount.com", "%q is no service account's address", account.Value)
		}
	}
	return oidc
}

func (d *decoder) custom(block *hcl.Block) *Custom {
	command := required[string](d, block, d.content(block, []string{"auth_provider_cmd"}), "auth_provider_cmd")
	words, err := shlex.Split(command.Value, true)
	if command.From != nil && (err != nil || len(words) == 0) {
		d.mistake(*command.From, "write a program and its arguments, and close every quote", "auth_provider_cmd is no command")
	}
	return &Custom{Command: command}
}

func (d *decoder) awsOIDC(block *hcl.Block) *AWSOIDC {
	content := d.content(block, []string{"account_id", "plan_iam_role_arn", "apply_iam_role_arn", "plan_iam_role", "apply_iam_role", "region", "session_duration"})
	oidc := &AWSOIDC{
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
