package oracletest

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

const objectsInPage = 1000

var errNoObject = refusal{http.StatusNotFound, "ObjectNotFound", "The object was not found in the bucket"}

type version struct {
	Name     string    `json:"name"`
	ID       string    `json:"versionId,omitempty"`
	Marker   bool      `json:"isDeleteMarker"`
	ETag     string    `json:"etag,omitempty"`
	Size     int       `json:"size,omitempty"`
	Modified time.Time `json:"timeModified,omitzero"`
	content  []byte
}

func (b *bucket) current(key string) (version, bool) {
	if all := b.objects[key]; len(all) > 0 && !all[len(all)-1].Marker {
		return all[len(all)-1], true
	}
	return version{}, false
}

func (b *bucket) keys(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b.objects)), func(key string) bool { return !strings.HasPrefix(key, prefix) })
}

func (c *Cloud) store(b *bucket, key string, content []byte, marker bool) version {
	c.serial++
	stored := version{key, fmt.Sprint("version-", c.serial), marker, fmt.Sprint("etag-", c.serial), len(content), time.Now(), content}
	b.objects[key] = append(b.objects[key], stored)
	return stored
}

func (v version) describe(x *exchange) {
	x.header.Set("ETag", v.ETag)
	x.header.Set("Last-Modified", v.Modified.UTC().Format(http.TimeFormat))
	x.header.Set("Content-Type", "application/octet-stream")
}

func (c *Cloud) objectRoutes() {
	const object = inBucket + "/o/{key...}"
	c.onBucket(storage, "GET "+object, "read objects", func(x *exchange, b *bucket) error { return getObject(x, b, errNoObject) })
	c.onBucket(storage, "PUT "+object, "manage objects", c.putObject)
	c.onBucket(storage, "DELETE "+object, "manage objects", c.deleteObject)
	c.onBucket(storage, "GET "+inBucket+"/o", "inspect objects", listObjects)
	c.onBucket(storage, "GET "+inBucket+"/objectversions", "inspect objects", func(x *exchange, b *bucket) error {
		var all []version
		for _, key := range b.keys(x.query("prefix")) {
			all = append(all, b.objects[key]...)
		}
		return reply(x, collection[version]{paged(x, all, 100)})
	})
}

func getObject(x *exchange, b *bucket, missing error) error {
	found, exists := b.current(x.PathValue("key"))
	if !exists {
		return missing
	}
	found.describe(x)
	x.answer = found.content
	return nil
}

func (c *Cloud) putObject(x *exchange, b *bucket) error {
	found, exists := b.current(x.PathValue("key"))
	switch tag, none := x.Header.Get("If-Match"), x.Header.Get("If-None-Match"); {
	case x.ContentLength < 0:
		return refusal{http.StatusLengthRequired, "ContentLengthRequired", "The length is missing."}
	case none != "" && none != "*":
		return invalid("if-none-match takes only *")
	case none != "" && exists:
		return refusal{http.StatusPreconditionFailed, "IfNoneMatchFailed", "The object exists"}
	case tag != "" && tag != found.ETag:
		return errIfMatch
	}
	c.store(b, x.PathValue("key"), x.body, false).describe(x)
	return nil
}

func (c *Cloud) deleteObject(x *exchange, b *bucket) error {
	key := x.PathValue("key")
	if id := x.query("versionId"); id != "" {
		b.objects[key] = slices.DeleteFunc(b.objects[key], func(v version) bool { return v.ID == id })
		if len(b.objects[key]) == 0 {
			delete(b.objects, key)
		}
		return nil
	}
	found, exists := b.current(key)
	if !exists {
		return errNoObject
	}
	if tag := x.Header.Get("If-Match"); tag != "" && tag != found.ETag {
		return errIfMatch
	}
	c.store(b, key, nil, true)
	return nil
}

func listObjects(x *exchange, b *bucket) error {
	listing := struct {
		Objects []version `json:"objects"`
		Next    string    `json:"nextStartWith,omitempty"`
	}{Objects: []version{}}
	for _, key := range b.keys(x.query("prefix")) {
		found, exists := b.current(key)
		if !exists || key < x.query("start") {
			continue
		}
		if len(listing.Objects) == objectsInPage {
			listing.Next = key
			break
		}
		if x.query("fields") == "" {
			found = version{Name: key}
		}
		listing.Objects = append(listing.Objects, found)
	}
	return reply(x, listing)
}

// Objects returns a bucket's content by key.
func (c *Cloud) Objects(bucket string) map[string]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	objects := map[string]string{}
	if b := c.buckets[bucket]; b != nil {
		for key := range b.objects {
			if found, exists := b.current(key); exists {
				objects[key] = string(found.content)
			}
		}
	}
	return objects
}

// Age makes every object and resource look as if it last changed that much earlier.
func (c *Cloud) Age(by time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.resources {
		r.Updated = r.Updated.Add(-by)
	}
	for _, b := range c.buckets {
		for _, versions := range b.objects {
			versions[len(versions)-1].Modified = versions[len(versions)-1].Modified.Add(-by)
		}
	}
}
