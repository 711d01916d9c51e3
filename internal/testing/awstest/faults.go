package awstest

import (
	"net/http"
	"sync"
)

// faults are the failures that a test has ordered.
type faults struct {
	mu      sync.Mutex
	ordered map[string]*fault
	// countdown is the number of the mutating call that will fail, or 0.
	countdown int
	// throttleable counts the calls that might have been throttled.
	throttleable int
}

type fault struct {
	times   int
	refusal apiError
}

// Fail makes the next calls of an operation, such as "iam:CreateRole", fail
// before they have an effect. It replaces an earlier order for that operation.
func (c *Cloud) Fail(operation string, times, status int, code string) {
	c.faults.mu.Lock()
	defer c.faults.mu.Unlock()
	if c.faults.ordered == nil {
		c.faults.ordered = map[string]*fault{}
	}
	c.faults.ordered[operation] = &fault{times, apiError{status, code, "the test made " + operation + " fail"}}
}

// FailAt makes the n-th call from now that [Call.Mutates] fail, in a way that
// no client retries. The next is number 1, and 0 takes the order back.
func (c *Cloud) FailAt(n int) {
	c.faults.mu.Lock()
	defer c.faults.mu.Unlock()
	c.faults.countdown = n
}

func (f *faults) strike(call Call) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	operation := call.Service + ":" + call.Operation
	if f.countdown > 0 && call.Mutates() {
		f.countdown--
		if f.countdown == 0 {
			return &apiError{http.StatusBadRequest, "InjectedFailure", "the test made " + operation + " fail"}
		}
	}
	if ordered := f.ordered[operation]; ordered != nil && ordered.times > 0 {
		ordered.times--
		return &ordered.refusal
	}
	return nil
}

// throttle refuses every seventh call.
func (f *faults) throttle() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.throttleable++
	if f.throttleable%7 == 0 {
		return badRequest("ThrottlingException", "Rate exceeded")
	}
	return nil
}
