package awstest

import (
	"encoding/json"
	"errors"
	"fmt"
	"html"
	"maps"
	"net/http"
)

// reply is a whole response.
type reply struct {
	status int
	header http.Header
	body   []byte
}

func (r reply) ok() bool { return r.status < http.StatusMultipleChoices }

// with returns the reply with another body.
func (r reply) with(body []byte) reply {
	r.header.Del("Content-Length")
	return reply{r.status, r.header, body}
}

func (r reply) write(w http.ResponseWriter) {
	maps.Copy(w.Header(), r.header)
	w.Header().Del("Connection")
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body)
}

func jsonReply[Out any](output Out) (reply, error) {
	body, err := json.Marshal(output)
	return reply{http.StatusOK, http.Header{"Content-Type": {"application/x-amz-json-1.1"}}, body}, err
}

// apiError is a refusal as AWS gives it.
type apiError struct {
	status        int
	code, message string
}

func (e *apiError) Error() string { return e.code + ": " + e.message }

func badRequest(code, format string, args ...any) error {
	return &apiError{http.StatusBadRequest, code, fmt.Sprintf(format, args...)}
}

// refuse writes an error in the format of the request's service.
func (r *request) refuse(err error) reply {
	refusal := &apiError{http.StatusInternalServerError, "InternalFailure", err.Error()}
	errors.As(err, &refusal)
	detail := fmt.Sprintf("<Error><Code>%s</Code><Message>%s</Message></Error>", refusal.code, html.EscapeString(refusal.message))
	switch r.service {
	case "s3":
	case "ec2":
		detail = "<Response><Errors>" + detail + "</Errors></Response>"
	case "iam", "sts", "route53":
		detail = "<ErrorResponse>" + detail + "</ErrorResponse>"
	default:
		answer, _ := jsonReply(map[string]string{"__type": refusal.code, "message": refusal.message})
		answer.status = refusal.status
		answer.header.Set("X-Amzn-Errortype", refusal.code)
		return answer
	}
	return reply{refusal.status, http.Header{"Content-Type": {"text/xml"}}, []byte(detail)}
}
