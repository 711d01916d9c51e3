package awstest

import (
	"net/http"
	"strconv"
)

// largeObject is the gateway's copy of an upload, such as a program that every
// build fetches. moto would take a second to send it, and answer nobody meanwhile.
type largeObject struct {
	etag    string
	content []byte
}

func (c *Cloud) putObject(r *request) (reply, error) {
	answer, err := c.forward(r)
	if err == nil && answer.ok() && len(r.body) > largestRead {
		c.largeObjects.Store(r.URL.Path, largeObject{answer.header.Get("ETag"), r.body})
	}
	return answer, err
}

// getObject leaves the status and the headers to moto, and uses a copy only while it is of what moto holds.
func (c *Cloud) getObject(r *request) (reply, error) {
	stored, found := c.largeObjects.Load(r.URL.Path)
	if !found || r.Header.Get("Range") != "" {
		return c.forward(r)
	}
	object := stored.(largeObject)
	head, err := c.forwardAs(http.MethodHead, r)
	if err != nil {
		return reply{}, err
	}
	if head.status != http.StatusOK || !object.matches(head.header) {
		return c.forward(r)
	}
	head.body = object.content
	return head, nil
}

func (o largeObject) matches(header http.Header) bool {
	return header.Get("ETag") == o.etag && header.Get("Content-Length") == strconv.Itoa(len(o.content))
}
