package oracletest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
)

// pageSize is small, so that every caller has to page.
const pageSize = 3

type refusal struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (r refusal) Error() string { return r.Message }

var (
	errHidden = refusal{http.StatusNotFound, "NotAuthorizedOrNotFound", "Authorization failed or requested resource not found."}
	errState  = refusal{http.StatusConflict, "IncorrectState", "The resource's state does not allow this."}
)

func invalid(format string, args ...any) error {
	return refusal{http.StatusBadRequest, "InvalidParameter", fmt.Sprintf(format, args...)}
}

// exchange is a request with its answer, which is sent once the tenancy is unlocked.
type exchange struct {
	*http.Request
	body   []byte
	caller principal

	header http.Header
	answer []byte
}

func (x *exchange) query(name string) string { return x.URL.Query().Get(name) }

func reply[T any](x *exchange, value T) (err error) {
	x.header.Set("Content-Type", "application/json")
	x.answer, err = json.Marshal(value)
	return err
}

func parse[T any](x *exchange) (value T, err error) {
	if err := json.Unmarshal(x.body, &value); err != nil {
		return value, invalid("the body: %v", err)
	}
	return value, nil
}

func paged[T any](x *exchange, all []T, size int) []T {
	start, _ := strconv.Atoi(x.query("page"))
	if start+size < len(all) {
		x.header.Set("opc-next-page", strconv.Itoa(start+size))
	}
	return append([]T{}, all[min(start, len(all)):min(start+size, len(all))]...)
}

type collection[T any] struct {
	Items []T `json:"items"`
}

// service is the beginning of a host's name, and the version in its paths.
type service struct{ name, version string }

// route adds a call that needs a right, given as "VERB TYPE", or "".
func (c *Cloud) route(to service, route, right string, handle func(*exchange) error) {
	method, path, _ := strings.Cut(route, " ")
	c.mux.HandleFunc(method+" /"+to.name+"/{region}"+to.version+path, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		x := &exchange{Request: r, body: body, header: http.Header{}}
		c.mu.Lock()
		err = c.admit(x, to, route, right)
		if err == nil {
			err = handle(x)
		}
		c.mu.Unlock()
		send(w, x, to, err)
	})
}

func (c *Cloud) admit(x *exchange, to service, route, right string) (err error) {
	isObject := strings.Contains(route, "{key")
	if to == s3 {
		x.caller, err = c.verifyV4(x)
	} else {
		x.caller, err = c.verify(x, isObject)
	}
	if err != nil {
		return err
	}
	call := Call{Principal: x.caller.id, Route: route, Denied: !c.allows(x.caller, right, x.PathValue("bucket")+"/"+x.PathValue("key"))}
	call.Mutates = x.Method != http.MethodGet && x.Method != http.MethodHead && !strings.HasSuffix(route, "retrieveLogs")
	if !isObject {
		call.Body = string(x.body)
	}
	c.calls = append(c.calls, call)
	for _, planned := range c.faults {
		if planned.route == route && planned.times > 0 {
			planned.times--
			return planned.refusal
		}
	}
	switch region := x.PathValue("region"); {
	case call.Denied && x.PathValue("bucket") != "":
		return errNoBucket
	case call.Denied, to != identity && region != Region:
		return errHidden
	case to == identity && call.Mutates && region != HomeRegion:
		return refusal{http.StatusForbidden, "NotAllowed", "Please go to your home region to execute CREATE, UPDATE and DELETE operations."}
	}
	return nil
}

func send(w http.ResponseWriter, x *exchange, to service, err error) {
	status := http.StatusOK
	if err != nil {
		failure, known := errors.AsType[refusal](err)
		if !known {
			failure = refusal{http.StatusInternalServerError, "InternalServerError", err.Error()}
		}
		status, x.header = failure.status, http.Header{}
		if to == s3 {
			x.answer = fmt.Appendf(nil, "<Error><Code>%s</Code><Message>%s</Message></Error>", failure.Code, failure.Message)
		} else {
			_ = reply(x, failure) // Two strings always encode.
		}
	}
	maps.Copy(w.Header(), x.header)
	w.Header().Set("Content-Length", strconv.Itoa(len(x.answer)))
	w.WriteHeader(status)
	_, _ = io.Copy(w, bytes.NewReader(x.answer))
}
