package awstest

import (
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Inventory lists what exists, sorted, each as "KIND NAME". The kinds are
// bucket, table, role, user, policy, log-group, schedule, project, pipeline,
// parameter and secret. Roles that are linked to a service belong to AWS, and
// are left out, as are secrets that await deletion.
func (c *Cloud) Inventory() []string {
	c.t.Helper()
	var all []string
	for kind, names := range map[string][]string{
		"bucket":    c.buckets(),
		"table":     c.tables(),
		"role":      c.iamNames("ListRoles"),
		"user":      c.iamNames("ListUsers"),
		"policy":    c.iamNames("ListPolicies"),
		"log-group": c.pagedNames("logs", "DescribeLogGroups", "nextToken"),
		"schedule":  c.schedules(),
		"project":   c.projectNames(),
		"pipeline":  c.pipelineNames(),
		"parameter": c.pagedNames("ssm", "DescribeParameters", "NextToken"),
		"secret":    c.pagedNames("secretsmanager", "ListSecrets", "NextToken"),
	} {
		for _, name := range names {
			all = append(all, kind+" "+name)
		}
	}
	slices.Sort(all)
	return all
}

func (c *Cloud) buckets() []string {
	body, err := c.ask(http.MethodGet, "/", c.signed("s3"), nil)
	check(c.t, err)
	list, err := element[struct {
		Names []string `xml:"Buckets>Bucket>Name"`
	}](body, "ListAllMyBucketsResult")
	check(c.t, err)
	return list.Names
}

func (c *Cloud) tables() []string {
	list, err := askJSON[struct{ TableNames []string }](c, "dynamodb", "ListTables", struct{}{})
	check(c.t, err)
	return list.TableNames
}

func (c *Cloud) iamNames(operation string) []string {
	list, err := askQuery[struct {
		Roles    []string `xml:"Roles>member>Arn"`
		Users    []string `xml:"Users>member>Arn"`
		Policies []string `xml:"Policies>member>Arn"`
	}](c, "iam", operation, url.Values{"Scope": {"Local"}, "MaxItems": {"1000"}})
	check(c.t, err)
	var names []string
	for _, arn := range slices.Concat(list.Roles, list.Users, list.Policies) {
		if !strings.Contains(arn, "/aws-service-role/") {
			names = append(names, lastName(arn))
		}
	}
	return names
}

func (c *Cloud) pagedNames(service, operation, tokenKey string) (names []string) {
	for input := map[string]string{}; ; {
		page, err := askJSON[struct {
			LogGroups, Parameters, SecretList []struct {
				Name, LogGroupName string
				DeletedDate        json.RawMessage
			}
			NextToken string
		}](c, service, operation, input)
		check(c.t, err)
		for _, item := range slices.Concat(page.LogGroups, page.Parameters, page.SecretList) {
			if item.DeletedDate == nil || string(item.DeletedDate) == "null" {
				names = append(names, item.Name+item.LogGroupName)
			}
		}
		input[tokenKey] = page.NextToken
		if page.NextToken == "" {
			return names
		}
	}
}

func (c *Cloud) schedules() (names []string) {
	body, err := c.ask(http.MethodGet, "/schedules", c.signed("scheduler"), nil)
	check(c.t, err)
	var list struct{ Schedules []struct{ Name string } }
	check(c.t, json.Unmarshal(body, &list))
	for _, schedule := range list.Schedules {
		names = append(names, schedule.Name)
	}
	return names
}
