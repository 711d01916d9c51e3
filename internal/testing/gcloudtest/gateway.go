package gcloudtest

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strings"
)

// route is one method of an API.
type route struct {
	pattern         *regexp.Regexp
	api, permission string
	serve           func(*request) (any, error)
}

// on takes a pattern in which * is a segment, and parentheses mark the resource's name.
func on[Reply any](pattern, api, permission string, serve func(*request) (Reply, error)) route {
	expanded := strings.NewReplacer("*", "[^/:]+", "PROJECT", "projects/"+Project).Replace(pattern)
	return route{regexp.MustCompile("^" + expanded + "$"), api, permission, func(r *request) (any, error) { return serve(r) }}
}

type request struct {
	*http.Request
	caller, name string
	body         []byte
}

func (r *request) query(name string) string { return r.URL.Query().Get(name) }

// decode refuses a field that the API does not have.
func decode[T any](r *request) (*T, error) {
	decoder, decoded := json.NewDecoder(strings.NewReader(cmp.Or(string(r.body), "{}"))), new(T)
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(decoded); err != nil {
		return nil, invalid("%v", err)
	}
	return decoded, nil
}

type empty struct{}

type apiError struct {
	Code    int      `json:"code"`
	Message string   `json:"message"`
	Status  string   `json:"status,omitempty"`
	Details []detail `json:"details,omitempty"`
}

type detail struct {
	Reason string `json:"reason"`
}

func (e *apiError) Error() string { return e.Message }

func refuse(status int, format string, args ...any) error {
	return &apiError{Code: status, Message: fmt.Sprintf(format, args...)}
}
func invalid(format string, args ...any) error { return refuse(http.StatusBadRequest, format, args...) }
func notFound(name string) error               { return refuse(http.StatusNotFound, "%s was not found", name) }
func exists(name string) error                 { return refuse(http.StatusConflict, "%s already exists", name) }

func reply(w http.ResponseWriter, body any, err error) {
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		refusal := &apiError{Code: http.StatusInternalServerError, Message: err.Error()}
		errors.As(err, &refusal)
		w.WriteHeader(refusal.Code)
		body = map[string]*apiError{"error": refusal}
	}
	_ = json.NewEncoder(w).Encode(body)
}

// Call is a request that reached an API.
type Call struct {
	Caller, Permission string
	// Denied is set if the caller lacked the permission.
	Denied bool
}

// Mutates says whether the call would change the project.
func (call Call) Mutates() bool {
	return !slices.Contains([]string{"get", "list", "access", "getIamPolicy"}, call.Permission[strings.LastIndex(call.Permission, ".")+1:])
}

// Calls returns all so far.
func (c *Cloud) Calls() []Call {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

type fault struct {
	permission string
	status     int
	// late has the call take effect first.
	late bool
}

// Fail refuses the next call that takes a permission.
func (c *Cloud) Fail(permission string, status int) { c.addFault(&fault{permission, status, false}) }

// LoseReply answers the next call that takes a permission with 503, after it took effect.
func (c *Cloud) LoseReply(permission string) {
	c.addFault(&fault{permission, http.StatusServiceUnavailable, true})
}

func (c *Cloud) addFault(f *fault) { c.With(func(*State) { c.faults = append(c.faults, f) }) }

func (c *Cloud) takeFault(permission string, late bool) error {
	i := slices.IndexFunc(c.faults, func(f *fault) bool { return f.permission == permission && f.late == late })
	if i < 0 {
		return nil
	}
	status := c.faults[i].status
	c.faults = slices.Delete(c.faults, i, i+1)
	return refuse(status, "the test refused %s", permission)
}

// admit does what stands in front of every API. resource is for conditions.
func (c *Cloud) admit(r *http.Request, api, permission, resource string) (caller string, err error) {
	caller = c.callerOf(r)
	if caller == "" {
		return "", refuse(http.StatusUnauthorized, "Request had invalid authentication credentials")
	}
	if late, on := c.enabled[api]; !on || late > 0 || slices.Contains(c.OffForCallers, api) {
		if late > 0 {
			c.enabled[api]--
		}
		return "", &apiError{Code: http.StatusForbidden, Message: api + ".googleapis.com has not been used in this project before or it is disabled", Details: []detail{{"SERVICE_DISABLED"}}}
	}
	err = c.authorize(caller, permission, resource)
	c.calls = append(c.calls, Call{caller, permission, err != nil})
	return caller, cmp.Or(err, c.takeFault(permission, false))
}

func (c *Cloud) serve(w http.ResponseWriter, r *http.Request) {
	if c.serveTokens(w, r) {
		return
	}
	for _, route := range c.routes {
		if match := route.pattern.FindStringSubmatch(r.Method + " " + r.URL.EscapedPath()); match != nil {
			c.serveRoute(w, &request{Request: r, name: match[len(match)-1]}, route)
			return
		}
	}
	c.serveObject(w, r)
}

func (c *Cloud) serveRoute(w http.ResponseWriter, r *request, route route) {
	var body any
	var err error
	r.body, _ = io.ReadAll(r.Body)
	c.mu.Lock()
	defer c.mu.Unlock()
	r.caller, err = c.admit(r.Request, route.api, route.permission, r.name)
	if err == nil {
		body, err = route.serve(r)
	}
	reply(w, body, cmp.Or(err, c.takeFault(route.permission, true)))
}

// pageSize is so small that every listing has several pages.
const pageSize = 2

func page[T any](r *request, items []T) (part []T, next string) {
	var start int
	_, _ = fmt.Sscan(r.query("pageToken"), &start) // There is none at first.
	part = items[min(start, len(items)):]
	if len(part) > pageSize {
		return part[:pageSize], fmt.Sprint(start + pageSize)
	}
	return part, ""
}

func below[T any](byName map[string]T, parent string) (items []T) {
	for _, name := range keys(byName) {
		if strings.HasPrefix(name, parent) {
			items = append(items, byName[name])
		}
	}
	return items
}

func getter[T any](byName map[string]*T) func(*request) (*T, error) {
	return func(r *request) (*T, error) {
		if byName[r.name] == nil {
			return nil, notFound(r.name)
		}
		return byName[r.name], nil
	}
}
