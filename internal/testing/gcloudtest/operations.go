package gcloudtest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// operation takes effect when it is first polled.
type operation struct {
	Name     string          `json:"name"`
	Done     bool            `json:"done,omitempty"`
	Error    *apiError       `json:"error,omitempty"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	finish   func() error
}

func (c *Cloud) next() int {
	c.serial++
	return c.serial
}

// begin takes a nil finish for an operation that does not end.
func (c *Cloud) begin(parent string, finish func() error) *operation {
	started := &operation{Name: fmt.Sprintf("%soperations/%d", parent, c.next()), finish: finish}
	c.operations[started.Name] = started
	return started
}

func (c *Cloud) poll(r *request) (*operation, error) {
	polled, err := getter(c.operations)(r)
	if err == nil && !polled.Done && polled.finish != nil {
		polled.Done = true
		if err := polled.finish(); err != nil && !errors.As(err, &polled.Error) {
			polled.Error = &apiError{Code: http.StatusInternalServerError, Message: err.Error()}
		}
	}
	return polled, err
}

func succeed() error { return nil }
