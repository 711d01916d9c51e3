package pipelines

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
)

func authBlock(id, more string) string {
	return fmt.Sprintf("authentication {\naws_oidc {\naccount_id = \"%s\"\nplan_iam_role_arn = \"arn:aws:iam::%[1]s:plans\"\napply_iam_role_arn = \"arn:aws:iam::%[1]s:applies\"\n%s\n}\n}\n", id, more)
}

const (
	jobAuth   = "authentication {}\n"
	azureAuth = `authentication {
azure_oidc {
tenant_id       = "tenant"
subscription_id = "subscription"
plan_client_id  = "reader"
apply_client_id = "writer"
}
}
`
	googleProvider = "projects/1/locations/global/workloadIdentityPools/ci/providers/forge"
	googleAuth     = `authentication {
gcp_oidc {
workload_identity_provider_id = "` + googleProvider + `"
plan_service_account_email    = "reader@p.example"
apply_service_account_email   = "writer@p.example"
}
}
`
)

func customAuth(command string) string {
	return fmt.Sprintf("authentication {\ncustom {\nauth_provider_cmd = %q\n}\n}\n", command)
}

func envBlock(name, auth string) string {
	return fmt.Sprintf("environment %q {\nfilter { paths = [\"prod/*\"] }\n%s}\n", name, auth)
}

func TestConfiguration(t *testing.T) {
	const (
		global, local, yml = ".gruntwork/a.hcl", "prod/eu/vpc/gruntwork.hcl", ".gruntwork/aws/accounts.yml"
		all                = "accounts \"all\" { path = \"aws/accounts.yml\" }\n"
		aws, ids           = "aws {\n" + all + "}\n", "a:\n  id: 012345678901\n  owner_email: x@example.org\n  vpc_created: true\n"
	)
	type files = map[string]string
	plain, byName := authBlock("an-id", ""), authBlock("${aws.accounts.all.a.id}", "")
	for want, written := range map[string]files{
		"main true false an-id us-east-1 3600":        {local: "unit {\n" + plain + "}"},
		"true false an-id us-east-1":                  {global: envBlock("e", strings.ReplaceAll(plain, "_arn", ""))},
		"012345678901 us-east-1":                      {global: envBlock("e", byName) + aws, yml: ids},
		"012345678901 eu-west-1 900":                  {global: envBlock("e", authBlock("x", `region = "eu-west-1"`)) + aws, "aws/accounts.yml": ids, local: "unit {\n" + strings.Replace(byName, "\n\n", "\nsession_duration = 900\n", 1) + "}"},
		"live false true":                             {global: "repository {\ndeploy_branch_name = \"live\"\nconsolidate_added_or_changed = false\nconsolidate_deleted = true\n}\n" + envBlock("e", plain)},
		"cannot authenticate":                         {},
		`matches the environment "f" and also "e"`:    {global: envBlock("e", plain) + envBlock("f", plain)},
		`environment "e" is defined already`:          {global: envBlock("e", plain), ".gruntwork/b.hcl": envBlock("e", plain)},
		"a.hcl:2: there can be only one aws block":    {global: "aws {}\naws {}"},
		`accounts "all" is defined already`:           {global: "aws {\n" + all + all + "}", yml: ids},
		"lacks path\n  2 | accounts \"all\" {}":       {global: "aws {\naccounts \"all\" {}\n}"},
		"there is no file aws/accounts.yml":           {global: aws},
		"accounts.yml:1: account a has no id":         {global: aws, yml: "a: {owner_email: x}"},
		"has no filter block":                         {global: "environment \"e\" {\n" + plain + "}"},
		"lacks paths":                                 {global: "environment \"e\" {\nfilter {}\n" + plain + "}"},
		"environment block has no authentication":     {global: envBlock("e", "")},
		"unit block has no authentication":            {local: "unit {}"},
		"job   []":                                    {global: envBlock("e", plain), local: "unit {\n" + jobAuth + "}"},
		"custom   []":                                 {global: envBlock("e", customAuth("./a.sh 'b c'"))},
		"azure_oidc reader writer":                    {global: envBlock("e", azureAuth)},
		"gcp_oidc reader@p.example writer@p.example":  {global: envBlock("e", googleAuth)},
		"holds only one block, and custom is at":      {local: "unit {\nauthentication {\ncustom {}\nazure_oidc {}\n}\n}"},
		"lacks apply_client_id":                       {local: "unit {\nauthentication {\nazure_oidc {}\n}\n}"},
		"is no workload identity provider":            {global: envBlock("e", strings.Replace(googleAuth, "projects/", "//iam.example/projects/", 1))},
		"is no service account's address":             {global: envBlock("e", strings.Replace(googleAuth, "reader@", "x/../writer@", 1))},
		"auth_provider_cmd is no command":             {global: envBlock("e", customAuth("a 'b"))},
		"lacks account_id":                            {global: envBlock("e", "authentication {\naws_oidc {}\n}\n")},
		"lacks plan_iam_role_arn":                     {global: envBlock("e", "authentication {\naws_oidc {}\n}\n")},
		"lacks apply_iam_role_arn":                    {global: envBlock("e", "authentication {\naws_oidc {}\n}\n")},
		"a unit block cannot be in .gruntwork":        {global: "unit {}"},
		"takes only a unit block":                     {local: "repository {}"},
		"is in account an-id, but account_id is else": {global: envBlock("e", strings.Replace(plain, "an-id", "else", 1))},
		"loses its leading zeros":                     {global: envBlock("e", strings.Replace(plain, `"an-id"`, "012", 1))},
		"from 900 to 43200":                           {global: envBlock("e", authBlock("x", "session_duration = 5"))},
		"has a wrong value":                           {global: "repository { deploy_branch_name = null }"},
	} {
		repo := gittest.New(t)
		repo.Write(written)
		var auth *Authentication
		c, err := loadConfig(findRoot(filepath.Join(repo.Dir, "prod/eu/vpc")))
		if err == nil {
			auth, err = c.authentication("prod/eu/vpc")
		}
		got := fmt.Sprint(err)
		if err == nil {
			r := c.Repository
			got = fmt.Sprintln(auth.Kind.Value, auth.identity(false).Value, auth.identity(true).Value, c.Warnings)
			if oidc := auth.AWS; oidc != nil {
				got += fmt.Sprintln(r.DeployBranch.Value, r.ConsolidateChanged.Value, r.ConsolidateDeleted.Value, oidc.Account.Value, oidc.Region.Value, oidc.Seconds.Value)
			}
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestFilesThatAreNotReadAreNamed(t *testing.T) {
	repo := gittest.New(t)
	repo.Write(map[string]string{
		".gruntwork/aws.hcl": "aws {\naccounts \"all\" { path = \"./accounts.yml\" }\n}\n", ".gruntwork/accounts.yml": "a: {id: 1}",
		".gruntwork/README.md": "", ".gruntwork/scripts/data.json": "", "shared/b.hcl": "",
		".gruntwork/config.yml": "", ".gruntwork/more/b.hcl.json": "", ".gruntwork/repository.HCL": "",
	})
	repo.Symlink(".gruntwork/linked", "../shared")
	c, err := loadConfig(repo.Dir)
	expect.OK(t, err)
	var named []string
	for _, warning := range c.Warnings {
		name, _, _ := strings.Cut(warning, " is not read: ")
		named = append(named, name)
	}
	expect.Equal(t, "the files", named, []string{".gruntwork/config.yml", ".gruntwork/linked", ".gruntwork/more/b.hcl.json", ".gruntwork/repository.HCL"})
}
