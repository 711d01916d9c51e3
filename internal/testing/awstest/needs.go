package awstest

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// need is a right that a call takes.
type need struct{ action, resource string }

// arguments are those by which the JSON protocols name resources. Keys match in any case.
type arguments struct {
	Name, ProjectName, PipelineName, TableName, LogGroupName, LogGroupIdentifier, LogStreamName string
	ID, SecretID, KeyID, ResourceID, ResourceARN, RepositoryName, Path, GroupName               string
	Names, IDs                                                                                  []string
	ServiceRole, ServiceRoleOverride                                                            string
	Target                                                                                      struct{ RoleARN string }
	Pipeline                                                                                    struct{ Name, RoleARN string }
	Tags                                                                                        json.RawMessage
}

// taggers are the actions that it takes to create something with tags.
var taggers = map[string]string{
	"dynamodb:CreateTable": "dynamodb:TagResource", "logs:CreateLogGroup": "logs:TagResource",
	"secretsmanager:CreateSecret": "secretsmanager:TagResource", "ssm:PutParameter": "ssm:AddTagsToResource",
	"iam:CreateRole": "iam:TagRole", "iam:CreateUser": "iam:TagUser", "iam:CreatePolicy": "iam:TagPolicy",
}

// needs returns at least one right, and first the one that the call is known by.
func (c *Cloud) needs(r *request) []need {
	if r.service == "s3" {
		return c.s3Needs(r)
	}
	var args arguments
	// What does not parse names no resource, and the service refuses it.
	_ = json.Unmarshal(r.body, &args)
	action := r.service + ":" + r.operation
	if r.service == "tagging" {
		action = "tag:" + r.operation
	}
	var needs []need
	for _, resource := range c.resources(r, args) {
		needs = append(needs, need{action, resource})
	}
	if len(needs) == 0 {
		needs = []need{{action, "*"}}
	}
	if tagger := taggers[action]; tagger != "" && (len(args.Tags) > len("null") || r.form.Has("Tags.member.1.Key")) {
		needs = append(needs, need{tagger, needs[0].resource})
	}
	if role := cmp.Or(args.ServiceRole, args.ServiceRoleOverride, args.Target.RoleARN, args.Pipeline.RoleARN); role != "" {
		needs = append(needs, need{"iam:PassRole", c.roleARN(role)})
	}
	return needs
}

// resources returns none for an operation that only "*" allows.
func (c *Cloud) resources(r *request, args arguments) []string {
	named := func(kind string, names ...string) (arns []string) {
		for _, name := range names {
			if strings.HasPrefix(name, "arn:") {
				arns = append(arns, name)
			} else if name != "" {
				arns = append(arns, c.arn(r.service, kind+name))
			}
		}
		return arns
	}
	switch r.service {
	case "dynamodb":
		return named("table/", args.TableName, args.ResourceARN)
	case "ssm":
		names := slices.Concat(args.Names, []string{args.Name, args.ResourceID, args.Path})
		for i, name := range names {
			names[i] = strings.TrimPrefix(name, "/")
		}
		return named("parameter/", names...)
	case "secretsmanager":
		name := cmp.Or(args.SecretID, args.Name)
		if name != "" && !strings.HasPrefix(name, "arn:") {
			// No policy can foresee these six characters.
			name += "-Zq7xKp"
		}
		return named("secret:", name)
	case "logs":
		group := cmp.Or(args.LogGroupName, args.LogGroupIdentifier)
		if group != "" && !strings.HasPrefix(group, "arn:") {
			group += ":log-stream:" + args.LogStreamName
		}
		if r.operation == "DescribeLogGroups" {
			group = ":log-stream:"
		}
		return named("log-group:", group, args.ResourceARN)
	case "codebuild":
		names := slices.Concat(args.Names, []string{args.Name, args.ProjectName})
		for _, id := range append(args.IDs, args.ID) {
			names = append(names, projectOf(id))
		}
		return named("project/", names...)
	case "codepipeline":
		return named("", args.Name, args.PipelineName, args.Pipeline.Name, args.ResourceARN)
	case "scheduler":
		return named("schedule/"+cmp.Or(args.GroupName, r.form.Get("groupName"), "default")+"/", r.segment(1))
	case "eks":
		return named("cluster/", r.segment(1))
	case "ecr":
		return named("repository/", args.RepositoryName)
	case "kms":
		// A policy names the key, also where a call names its alias.
		key, _ := askJSON[struct{ KeyMetadata struct{ ARN string } }](c, "kms", "DescribeKey", map[string]string{"KeyId": cmp.Or(args.KeyID, "none")})
		return named("key/", cmp.Or(key.KeyMetadata.ARN, args.KeyID))
	case "sts":
		return named("role/", r.form.Get("RoleArn"))
	case "iam":
		return c.iamResources(r)
	}
	return nil
}

func (c *Cloud) iamResources(r *request) []string {
	path := cmp.Or(r.form.Get("Path"), "/")
	switch {
	case r.form.Has("RoleName"):
		return []string{c.arn("iam", "role"+path+r.form.Get("RoleName"))}
	case r.form.Has("UserName"):
		return []string{c.arn("iam", "user"+path+r.form.Get("UserName"))}
	case r.form.Has("PolicyArn"):
		return []string{r.form.Get("PolicyArn")}
	case r.form.Has("PolicyName"):
		return []string{c.arn("iam", "policy"+path+r.form.Get("PolicyName"))}
	case r.form.Has("AWSServiceName"):
		service := r.form.Get("AWSServiceName")
		role := cmp.Or(map[string]string{"autoscaling.amazonaws.com": "AutoScaling"}[service], service)
		return []string{c.arn("iam", "role/aws-service-role/"+service+"/AWSServiceRoleFor"+role)}
	}
	return nil
}

// roleARN takes a role's name or its ARN.
func (c *Cloud) roleARN(role string) string {
	if strings.HasPrefix(role, "arn:") {
		return role
	}
	return c.arn("iam", "role/"+role)
}

// lastName returns the name at the end of an ARN, or a bare name as it is.
func lastName(arn string) string { return arn[strings.LastIndex(arn, "/")+1:] }

// projectOf takes a build's ID, which is PROJECT:UUID, or its ARN.
func projectOf(build string) string {
	project, _, _ := strings.Cut(lastName(build), ":")
	return project
}
