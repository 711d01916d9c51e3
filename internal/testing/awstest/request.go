package awstest

import (
	"cmp"
	"io"
	"net/http"
	"net/url"
	"strings"
)

// request is a call in any of AWS's protocols.
type request struct {
	*http.Request
	body []byte

	accessKey          string
	service, operation string
	// form holds the arguments of a query protocol, as IAM and STS have.
	form url.Values
}

func readRequest(incoming *http.Request) (*request, error) {
	r := &request{Request: incoming}
	_, credential, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	// The scope is KEY/DATE/REGION/SERVICE/aws4_request.
	if scope := strings.Split(cmp.Or(credential, r.URL.Query().Get("X-Amz-Credential")), "/"); len(scope) > 4 {
		r.accessKey, r.service = scope[0], scope[3]
	}
	var err error
	if r.body, err = io.ReadAll(r.Body); err != nil {
		return r, err
	}
	if r.service != "s3" {
		r.form = r.URL.Query()
		if strings.HasPrefix(r.Header.Get("Content-Type"), "application/x-www-form-urlencoded") {
			r.form, err = url.ParseQuery(string(r.body))
		}
	}
	switch target := r.Header.Get("X-Amz-Target"); {
	case target != "":
		r.operation = target[strings.LastIndex(target, ".")+1:]
	case r.form.Has("Action"):
		// Only STS takes calls with no signature.
		r.service, r.operation = cmp.Or(r.service, "sts"), r.form.Get("Action")
	case r.service == "s3" || r.service == "":
		r.service, r.operation = "s3", r.s3Operation()
	default:
		r.operation = r.restOperation()
	}
	return r, err
}

// segment returns a part of the path, counted from 0, or "".
func (r *request) segment(index int) string {
	if parts := strings.Split(strings.Trim(r.URL.Path, "/"), "/"); index < len(parts) {
		return parts[index]
	}
	return ""
}

// restOperations has the method, the first segment, and * for a name after it.
var restOperations = map[string]string{
	"scheduler GET schedules":      "ListSchedules",
	"scheduler GET schedules *":    "GetSchedule",
	"scheduler POST schedules *":   "CreateSchedule",
	"scheduler PUT schedules *":    "UpdateSchedule",
	"scheduler DELETE schedules *": "DeleteSchedule",
	"eks GET clusters":             "ListClusters",
	"eks POST clusters":            "CreateCluster",
	"eks GET clusters *":           "DescribeCluster",
	"eks DELETE clusters *":        "DeleteCluster",
}

// restOperation makes up a name, such as "GetRequest", for an operation that terrace has no use for.
func (r *request) restOperation() string {
	route := r.service + " " + r.Method + " " + r.segment(0)
	if r.segment(1) != "" {
		route += " *"
	}
	if operation, known := restOperations[route]; known && r.segment(2) == "" {
		return operation
	}
	return r.verb() + "Request"
}

// verb is the method as operations spell it: "Get", "Put".
func (r *request) verb() string { return r.Method[:1] + strings.ToLower(r.Method[1:]) }
