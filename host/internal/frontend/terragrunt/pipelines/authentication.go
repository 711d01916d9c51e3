package pipelines

import (
	"path"
	"strings"

	"github.com/terrace-iac/terrace/host/internal/base/diag"
)

// The kinds of authentication. All but the last are the names of blocks.
const (
	awsBlock    = "aws_oidc"
	azureBlock  = "azure_oidc"
	googleBlock = "gcp_oidc"
	customBlock = "custom"
	// jobsOwn is an empty authentication block.
	jobsOwn = "job"
)

// OIDCPlugin names the backend that serves the aws_oidc block.
func OIDCPlugin() string { return strings.TrimSuffix(awsBlock, "_oidc") }

// Authentication is an authentication block. At most one of its blocks is set.
type Authentication struct {
	// Kind is nil for a unit to which no block applies.
	Kind   *Setting[string] `json:"authentication"`
	AWS    *AWSOIDC         `json:"aws_oidc"`
	Azure  *AzureOIDC       `json:"azure_oidc,omitempty"`
	Google *GoogleOIDC      `json:"gcp_oidc,omitempty"`
	Custom *Custom          `json:"custom,omitempty"`
}

// AWSOIDC is an aws_oidc block.
type AWSOIDC struct {
	Account   Setting[string] `json:"account_id"`
	PlanRole  Setting[string] `json:"plan_iam_role_arn"`
	ApplyRole Setting[string] `json:"apply_iam_role_arn"`
	Region    Setting[string] `json:"region"`
	Seconds   Setting[int]    `json:"session_duration"`
}

// AzureOIDC is an azure_oidc block.
type AzureOIDC struct {
	Tenant       Setting[string] `json:"tenant_id"`
	Subscription Setting[string] `json:"subscription_id"`
	PlanClient   Setting[string] `json:"plan_client_id"`
	ApplyClient  Setting[string] `json:"apply_client_id"`
}

// GoogleOIDC is a gcp_oidc block.
type GoogleOIDC struct {
	Provider     Setting[string] `json:"workload_identity_provider_id"`
	PlanAccount  Setting[string] `json:"plan_service_account_email"`
	ApplyAccount Setting[string] `json:"apply_service_account_email"`
}

// Custom is a custom block.
type Custom struct {
	Command Setting[string] `json:"auth_provider_cmd"`
}

// tradesToken says whether the unit acts as an identity of the block's, and not as the job.
func (a *Authentication) tradesToken() bool {
	return a.AWS != nil || a.Azure != nil || a.Google != nil
}

// identity returns the role, client or service account of a block that trades a token.
func (a *Authentication) identity(apply bool) Setting[string] {
	var forPlans, forApplies Setting[string]
	switch {
	case a.AWS != nil:
		forPlans, forApplies = a.AWS.PlanRole, a.AWS.ApplyRole
	case a.Azure != nil:
		forPlans, forApplies = a.Azure.PlanClient, a.Azure.ApplyClient
	case a.Google != nil:
		forPlans, forApplies = a.Google.PlanAccount, a.Google.ApplyAccount
	}
	if apply {
		return forApplies
	}
	return forPlans
}

// identityKey is the same for every spelling of an identity. No cloud tells two apart by case, nor IAM by a role's path.
func identityKey(name string) string {
	name = strings.ToLower(strings.TrimSpace(name))
	if parts := strings.SplitN(name, ":", 6); len(parts) == 6 {
		return parts[4] + ":" + path.Base(parts[5])
	}
	return name
}

// unauthenticated is the error for a unit to which no block applies, or only one that a pull request may not use.
type unauthenticated struct{ error }

func (e unauthenticated) Unwrap() error { return e.error }

func lacksAuthentication(unit string) error {
	return unauthenticated{diag.Errorf(diag.Pos{File: path.Join(unit, unitFile)},
		"add it to the filter of an environment in "+globalDir+"/, or give it a "+localFile+" with a unit block",
		"unit %s cannot authenticate: no authentication block applies to it", unit)}
}
