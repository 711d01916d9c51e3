package awstest

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
)

var everything = []statement{{Effect: "Allow", Action: oneOrMore[string]{"*"}, Resource: oneOrMore[string]{"*"}}}

// policies remembers each principal's statements until IAM changes.
type policies struct {
	mu    sync.Mutex
	byARN map[string][]statement
}

func (p *policies) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.byARN)
}

// authorize returns an *apiError unless the caller has the right.
func (c *Cloud) authorize(who caller, asked need) error {
	if who.admin || asked.action == "sts:GetCallerIdentity" {
		return nil
	}
	statements, err := c.statementsOf(who)
	if err != nil {
		return err
	}
	reason := "because no identity-based policy allows the " + asked.action + " action"
	switch verdict(statements, asked) {
	case "Allow":
		return nil
	case "Deny":
		reason = "with an explicit deny in an identity-based policy"
	default:
		// Within an account, a trust policy that names the caller is enough.
		if asked.action == "sts:AssumeRole" && c.trusts(asked.resource, who.arn) {
			return nil
		}
	}
	message := fmt.Sprintf("User: %s is not authorized to perform: %s on resource: %s %s", cmp.Or(who.session, who.arn), asked.action, asked.resource, reason)
	return &apiError{http.StatusForbidden, "AccessDenied", message}
}

// authorizeCall notes a refusal in the call, and gives it the code of the call's service.
func (c *Cloud) authorizeCall(who caller, asked need, call *Call) error {
	err := c.authorize(who, asked)
	refusal, denied := errors.AsType[*apiError](err)
	if !denied {
		return err
	}
	call.Denied, call.Action, call.Resource = true, asked.action, asked.resource
	switch call.Service {
	case "s3", "iam", "sts", "route53":
	case "ec2":
		refusal.code = "UnauthorizedOperation"
	case "eks", "scheduler":
		refusal.code = "AccessDeniedException"
	default:
		refusal.status, refusal.code = http.StatusBadRequest, "AccessDeniedException"
	}
	return refusal
}

// hideMissingKey refuses, as S3 does, to tell a caller who may not list a bucket what it lacks.
func (c *Cloud) hideMissingKey(r *request, who caller, call *Call) error {
	bucket, _ := r.bucketAndKey()
	if who.admin || c.checkBucket(bucket) != nil {
		return nil //nolint:nilerr // The 404 is then about the bucket, and stands.
	}
	return c.authorizeCall(who, c.s3Need("s3:ListBucket", bucket, ""), call)
}

func (c *Cloud) statementsOf(who caller) ([]statement, error) {
	c.policies.mu.Lock()
	defer c.policies.mu.Unlock()
	if statements, known := c.policies.byARN[who.arn]; known {
		return statements, nil
	}
	statements, err := c.readStatements(who.kind(), lastName(who.arn))
	if err == nil {
		c.policies.byARN[who.arn] = statements
	}
	return statements, err
}

func (c *Cloud) readStatements(kind, name string) (all []statement, err error) {
	owner := url.Values{kind + "Name": {name}}
	if _, err := askQuery[struct{}](c, "iam", "Get"+kind, owner); errors.Is(err, errMissing) && kind == "Role" {
		// A test made this role up.
		return everything, nil
	}
	attached, attachedErr := askQuery[struct {
		ARNs []string `xml:"AttachedPolicies>member>PolicyArn"`
	}](c, "iam", "ListAttached"+kind+"Policies", owner)
	inline, inlineErr := askQuery[struct {
		Names []string `xml:"PolicyNames>member"`
	}](c, "iam", "List"+kind+"Policies", owner)
	err = errors.Join(attachedErr, inlineErr)
	add := func(document string, readErr error) {
		statements, parseErr := parsePolicy(document)
		all, err = append(all, statements...), cmp.Or(err, readErr, parseErr)
	}
	for _, arn := range attached.ARNs {
		add(c.managedPolicy(arn))
	}
	for _, policy := range inline.Names {
		found, readErr := askQuery[struct{ PolicyDocument string }](c, "iam", "Get"+kind+"Policy", url.Values{kind + "Name": {name}, "PolicyName": {policy}})
		add(found.PolicyDocument, readErr)
	}
	return all, err
}

func (c *Cloud) managedPolicy(arn string) (document string, err error) {
	policy, err := askQuery[struct {
		Version string `xml:"Policy>DefaultVersionId"`
	}](c, "iam", "GetPolicy", url.Values{"PolicyArn": {arn}})
	if err != nil {
		return "", err
	}
	version, err := askQuery[struct {
		Document string `xml:"PolicyVersion>Document"`
	}](c, "iam", "GetPolicyVersion", url.Values{"PolicyArn": {arn}, "VersionId": {policy.Version}})
	return version.Document, err
}

// trusts says whether a role exists, and names a service or an ARN as one who may assume it.
func (c *Cloud) trusts(role, principal string) bool {
	found, err := askQuery[struct {
		Document string `xml:"Role>AssumeRolePolicyDocument"`
	}](c, "iam", "GetRole", url.Values{"RoleName": {lastName(role)}})
	statements, parseErr := parsePolicy(found.Document)
	return err == nil && parseErr == nil && slices.ContainsFunc(statements, func(s statement) bool {
		return s.Effect == "Allow" && strings.Contains(string(s.Principal), strconv.Quote(principal))
	})
}
