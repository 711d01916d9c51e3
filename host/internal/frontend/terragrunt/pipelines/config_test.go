package pipelines

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/gittest"
)

func authBlock(id, more string) string {
	return fmt.Sprintf("authentication {\naws_oidc {\naccount_id = \"%s\"\nplan_iam_role_arn = \"arn:aws:iam::%[1]s:plans\"\napply_iam_role_arn = \"arn:aws:iam::%[1]s:applies\"\n%s\n}\n}\n", id, more)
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
		"has no aws_oidc block":                       {local: "unit {\nauthentication {}\n}"},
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
		var oidc *OIDC
		c, err := loadConfig(findRoot(filepath.Join(repo.Dir, "prod/eu/vpc")))
		if err == nil {
			oidc, err = c.authentication("prod/eu/vpc")
		}
		got := fmt.Sprint(err)
		if err == nil {
			r := c.Repository
			got = fmt.Sprintln(r.DeployBranch.Value, r.ConsolidateChanged.Value, r.ConsolidateDeleted.Value, oidc.Account.Value, oidc.Region.Value, oidc.Seconds.Value)
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
