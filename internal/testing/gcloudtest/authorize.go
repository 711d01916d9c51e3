package gcloudtest

import (
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	crm "google.golang.org/api/cloudresourcemanager/v1"
)

// roles has, of each role's permissions, those that the APIs here ask for.
var roles = map[string]*regexp.Regexp{
	"roles/owner":                           regexp.MustCompile(`.`),
	"roles/editor":                          regexp.MustCompile(`\.(get|list|create|update|delete|add|enable|run|runWithOverrides|cancel|actAs|getIamPolicy|downloadArtifacts)$`),
	"roles/artifactregistry.reader":         regexp.MustCompile(`\.downloadArtifacts$`),
	"roles/iam.securityAdmin":               regexp.MustCompile(`IamPolicy$`),
	"roles/secretmanager.secretAccessor":    regexp.MustCompile(`^secretmanager\.versions\.access$`),
	"roles/secretmanager.admin":             regexp.MustCompile(`^secretmanager\.`),
	"roles/storage.admin":                   regexp.MustCompile(`^storage\.`),
	"roles/storage.objectViewer":            regexp.MustCompile(`^storage\.objects\.(get|list)$`),
	"roles/run.developer":                   regexp.MustCompile(`^run\.`),
	"roles/cloudscheduler.admin":            regexp.MustCompile(`^cloudscheduler\.`),
	"roles/logging.viewer":                  regexp.MustCompile(`^logging\.logEntries\.list$`),
	"roles/browser":                         regexp.MustCompile(`^resourcemanager\.projects\.get`),
	"roles/container.clusterViewer":         regexp.MustCompile(`^container\.clusters\.get$`),
	"roles/serviceusage.serviceUsageViewer": regexp.MustCompile(`^serviceusage\..*\.get$`),
	"roles/iam.serviceAccountViewer":        regexp.MustCompile(`^iam\..*\.(get|list|getIamPolicy)$`),
	"roles/iam.serviceAccountUser":          regexp.MustCompile(`\.actAs$`),
	"roles/iam.serviceAccountTokenCreator":  regexp.MustCompile(`\.getAccessToken$`),
}

var exception = regexp.MustCompile(`^!resource\.name\.startsWith\("projects/_/buckets/([^"]+)"\)$`)

// holds knows one condition, which leaves out a folder of a bucket.
func holds(condition *crm.Expr, resource string) bool {
	if condition == nil {
		return true
	}
	except := exception.FindStringSubmatch(condition.Expression)
	return except != nil && !strings.HasPrefix(resource, except[1])
}

// authorize takes BUCKET or BUCKET/objects/KEY as the resource of storage, and ends an account's in its address.
func (c *Cloud) authorize(caller, permission, resource string) error {
	bindings := c.Policy.Bindings
	if account := c.accounts[path.Base(resource)]; account != nil {
		bindings = slices.Concat(bindings, account.policy.Bindings)
	}
	bucket, _, _ := strings.Cut(resource, "/objects/")
	if policy := c.bucketPolicies[bucket]; policy != nil {
		bindings = slices.Concat(bindings, policy.Bindings)
	}
	if slices.ContainsFunc(bindings, func(binding *crm.Binding) bool {
		return holds(binding.Condition, resource) && roles[binding.Role] != nil && roles[binding.Role].MatchString(permission) && slices.Contains(binding.Members, "serviceAccount:"+caller)
	}) {
		return nil
	}
	return refuse(http.StatusForbidden, "Permission '%s' denied on resource '%s' (or it may not exist).", permission, resource)
}

// knows is false for the first few questions about a new account.
func (c *Cloud) knows(email string) bool {
	if c.lateAccounts[email] > 0 {
		c.lateAccounts[email]--
		return false
	}
	return c.accounts[email] != nil
}

// Delay has IAM deny the next questions about an account, as if another process had just made it.
func (c *Cloud) Delay(email string, questions int) {
	c.With(func(*State) { c.lateAccounts[email] = questions })
}

func (c *Cloud) actAs(caller, email string) error {
	if !c.knows(email) {
		caller = "nobody"
	}
	return c.authorize(caller, "iam.serviceAccounts.actAs", email)
}
