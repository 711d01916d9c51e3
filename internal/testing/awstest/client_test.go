package awstest

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

// client speaks to a Cloud directly, where the aws command would take a second for each call.
type client struct {
	t   *testing.T
	c   *Cloud
	key string
}

func (cl client) send(service, method, target, body string, header ...string) (status int, answer string) {
	cl.t.Helper()
	outgoing, err := http.NewRequestWithContext(cl.t.Context(), method, cl.c.URL+target, strings.NewReader(body))
	check(cl.t, err)
	outgoing.Header.Set("Authorization", strings.Replace(cl.c.signed(service).Get("Authorization"), adminKey, cl.key, 1))
	for i := 0; i < len(header); i += 2 {
		outgoing.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(outgoing)
	check(cl.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	check(cl.t, err)
	return response.StatusCode, string(content)
}

// call takes "service:Operation", and JSON or, for IAM and STS, names and values in turn.
func (cl client) call(operation string, input ...string) (status int, answer string) {
	cl.t.Helper()
	service, name, _ := strings.Cut(operation, ":")
	if service != "iam" && service != "sts" {
		return cl.send(service, http.MethodPost, "/", input[0], "X-Amz-Target", jsonTargets[service]+"."+name, "Content-Type", "application/x-amz-json-1.1")
	}
	form := url.Values{"Action": {name}}
	for i := 0; i < len(input); i += 2 {
		form.Set(input[i], input[i+1])
	}
	return cl.send(service, http.MethodPost, "/", form.Encode(), "Content-Type", "application/x-www-form-urlencoded")
}

func (cl client) must(operation string, input ...string) string {
	cl.t.Helper()
	status, answer := cl.call(operation, input...)
	if status != http.StatusOK {
		cl.t.Fatalf("%s: %d %s", operation, status, answer)
	}
	return answer
}

func (cl client) refused(want, operation string, input ...string) {
	cl.t.Helper()
	if status, answer := cl.call(operation, input...); status == http.StatusOK || !strings.Contains(answer, want) {
		cl.t.Errorf("%s: %d %.300s; want a refusal with %q", operation, status, answer, want)
	}
}

func (cl client) s3(wantStatus int, method, target, body string, header ...string) string {
	cl.t.Helper()
	status, answer := cl.send("s3", method, target, body, header...)
	if status != wantStatus {
		cl.t.Errorf("%s %s: %d %s; want %d", method, target, status, answer, wantStatus)
	}
	return answer
}

func (cl client) bucket(name string) {
	cl.t.Helper()
	cl.s3(200, "PUT", "/"+name, "<CreateBucketConfiguration><LocationConstraint>eu-north-1</LocationConstraint></CreateBucketConfiguration>")
}

// role makes a role that trusts a service, and returns its ARN.
func (cl client) role(name, service, statements string) string {
	cl.t.Helper()
	trust := policy(`{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "` + service + `.amazonaws.com"}}`)
	cl.must("iam:CreateRole", "RoleName", name, "AssumeRolePolicyDocument", trust)
	if statements == "" {
		cl.must("iam:AttachRolePolicy", "RoleName", name, "PolicyArn", "arn:aws:iam::aws:policy/AdministratorAccess")
	} else {
		cl.must("iam:PutRolePolicy", "RoleName", name, "PolicyName", "own", "PolicyDocument", policy(statements))
	}
	return cl.c.roleARN(name)
}

// with returns a client that has the access key in a reply.
func (cl client) with(answer string) client {
	cl.t.Helper()
	key, err := element[string]([]byte(answer), "AccessKeyId")
	check(cl.t, err)
	return client{cl.t, cl.c, key}
}

func policy(statements string) string {
	return `{"Version": "2012-10-17", "Statement": [` + statements + `]}`
}

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}
