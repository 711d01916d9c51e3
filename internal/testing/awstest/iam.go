package awstest

import (
	"bytes"
	"net/http"
	"net/url"
)

// newRoleRefusals is how often other services turn a new role down, since IAM is eventually consistent.
const newRoleRefusals = 2

func (c *Cloud) createRole(r *request) (reply, error) {
	answer, err := c.forward(r)
	if err == nil && answer.ok() && r.accessKey != cliKey {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.newRoles[r.form.Get("RoleName")] = newRoleRefusals
	}
	return answer, err
}

// usableBy says whether a service can assume a role now. Asking ages a new role.
func (c *Cloud) usableBy(service, role string) bool {
	c.mu.Lock()
	refusals := c.newRoles[lastName(role)]
	c.newRoles[lastName(role)] = max(refusals-1, 0)
	c.mu.Unlock()
	return refusals == 0 && c.trusts(role, service+".amazonaws.com")
}

func (c *Cloud) createLinkedRole(r *request) (reply, error) {
	answer, err := c.forward(r)
	if bytes.Contains(answer.body, []byte("EntityAlreadyExists")) {
		return reply{}, badRequest("InvalidInput", "Service role name %s has been taken in this account, please try a different suffix.", lastName(c.iamResources(r)[0]))
	}
	return answer, err
}

func (c *Cloud) deletePolicy(r *request) (reply, error) {
	policy := url.Values{"PolicyArn": r.form["PolicyArn"]}
	// If these fail, so does the deletion, and with the right error.
	versions, _ := askQuery[struct {
		IDs []string `xml:"Versions>member>VersionId"`
	}](c, "iam", "ListPolicyVersions", policy)
	found, _ := askQuery[struct {
		Attachments int `xml:"Policy>AttachmentCount"`
	}](c, "iam", "GetPolicy", policy)
	switch {
	case found.Attachments > 0:
		return reply{}, &apiError{http.StatusConflict, "DeleteConflict", "Cannot delete a policy attached to entities."}
	case len(versions.IDs) > 1:
		const message = "This policy has more than one version. Before you delete a policy, you must delete the policy's versions. " +
			"The default version is deleted with the policy."
		return reply{}, &apiError{http.StatusConflict, "DeleteConflict", message}
	}
	return c.forward(r)
}
