package awstest

import (
	"net/http"
	"regexp"
	"strings"
	"time"
)

// caller is who has an access key.
type caller struct {
	// arn is the user's or the role's, and session that of the assumed role.
	arn, session string
	admin        bool
	// expires marks a key from AssumeRole. Those of builds renew themselves.
	expires          bool
	expired, deleted bool
}

// callerOf takes a key that the account never issued for the administrator's.
func (c *Cloud) callerOf(key string) caller {
	c.mu.Lock()
	defer c.mu.Unlock()
	if known, issued := c.callers[key]; issued {
		return known
	}
	return caller{arn: c.arn("sts", "user/moto"), admin: true}
}

func (c *Cloud) remember(key string, who caller) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.callers[key] = who
}

func (who caller) checkKey(service string) error {
	const expired, invalid = "The security token included in the request is expired", "The security token included in the request is invalid."
	query := service == "iam" || service == "sts"
	switch {
	case who.expired && service == "s3":
		return badRequest("ExpiredToken", "The provided token has expired.")
	case who.expired && query:
		return &apiError{http.StatusForbidden, "ExpiredToken", expired}
	case who.expired:
		return badRequest("ExpiredTokenException", expired)
	case who.deleted && service == "s3":
		return &apiError{http.StatusForbidden, "InvalidAccessKeyId", "The AWS Access Key Id you provided does not exist in our records."}
	case who.deleted && query:
		return &apiError{http.StatusForbidden, "InvalidClientTokenId", invalid}
	case who.deleted:
		return badRequest("UnrecognizedClientException", invalid)
	}
	return nil
}

// SetSessionLength sets the expiry that later sessions are told. Their keys
// work until [Cloud.ExpireSessions] all the same, so no test races the clock.
func (c *Cloud) SetSessionLength(length time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sessionLength = length
}

// ExpireSessions ends every session that a client has assumed so far.
func (c *Cloud) ExpireSessions() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, who := range c.callers {
		who.expired = who.expires
		c.callers[key] = who
	}
}

// session is the result of AssumeRole.
type session struct {
	Key    string `xml:"Credentials>AccessKeyId"`
	Secret string `xml:"Credentials>SecretAccessKey"`
	Token  string `xml:"Credentials>SessionToken"`
	ARN    string `xml:"AssumedRoleUser>Arn"`
}

var expiration = regexp.MustCompile(`<Expiration>[^<]*`)

func (c *Cloud) assumeRole(r *request) (reply, error) {
	answer, err := c.forward(r)
	if err != nil {
		return answer, err
	}
	if !answer.ok() {
		return answer, nil
	}
	assumed, err := element[session](answer.body, r.operation+"Result")
	c.remember(assumed.Key, caller{arn: r.form.Get("RoleArn"), session: assumed.ARN, expires: true})
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.sessionLength != 0 {
		end := time.Now().Add(c.sessionLength).UTC().Format("2006-01-02T15:04:05.000Z")
		answer = answer.with(expiration.ReplaceAllLiteral(answer.body, []byte("<Expiration>"+end)))
	}
	return answer, err
}

func (c *Cloud) createAccessKey(r *request) (reply, error) {
	answer, err := c.forward(r)
	if err != nil {
		return answer, err
	}
	if !answer.ok() {
		return answer, nil
	}
	key, err := element[struct {
		UserName string
		ID       string `xml:"AccessKeyId"`
	}](answer.body, "AccessKey")
	c.remember(key.ID, caller{arn: c.arn("iam", "user/"+key.UserName)})
	return answer, err
}

func (c *Cloud) deleteAccessKey(r *request) (reply, error) {
	answer, err := c.forward(r)
	if key := r.form.Get("AccessKeyId"); err == nil && answer.ok() {
		c.remember(key, caller{arn: c.callerOf(key).arn, deleted: true})
	}
	return answer, err
}

// kind is "User" or "Role", as IAM's operations spell it.
func (who caller) kind() string {
	if strings.Contains(who.arn, ":role/") {
		return "Role"
	}
	return "User"
}
