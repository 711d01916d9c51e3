package oracletest

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
)

var storage = service{name: "objectstorage"}

const inBucket = "/n/" + Namespace + "/b/{bucket}"

var (
	errNoBucket = refusal{http.StatusNotFound, "BucketNotFound", "Either the bucket does not exist or you are not authorized to access it"}
	errIfMatch  = refusal{http.StatusPreconditionFailed, "IfMatchFailed", "The If-Match header does not match"}
)

// BucketSettings are as the API shows them.
type BucketSettings struct {
	Name        string `json:"name"`
	Compartment string `json:"compartmentId"`
	Access      string `json:"publicAccessType"`
	Versioning  string `json:"versioning"`
	Key         string `json:"kmsKeyId,omitempty"`
	// Rules is the lifecycle policy, in JSON.
	Rules string `json:"-"`
}

type bucket struct {
	BucketSettings
	rulesTag string
	// objects holds each key's versions, the oldest first.
	objects map[string][]version
}

// onBucket adds a call that needs the bucket, and its key.
func (c *Cloud) onBucket(to service, route, right string, handle func(*exchange, *bucket) error) {
	c.route(to, route, right, func(x *exchange) error {
		found := c.buckets[x.PathValue("bucket")]
		if found == nil {
			return errNoBucket
		}
		if found.Key != "" && (!c.usable(found.Key) || !c.storageMay("use keys", found.Key)) {
			return refusal{http.StatusConflict, "KmsKeyDisabled", "The bucket's key cannot be used."}
		}
		return handle(x, found)
	})
}

func (c *Cloud) configure(x *exchange, settings *BucketSettings) error {
	changed := *settings
	if err := json.Unmarshal(x.body, &changed); err != nil {
		return invalid("the body: %v", err)
	}
	if changed.Key != "" && (!c.usable(changed.Key) || !c.storageMay("use keys", changed.Key)) {
		return refusal{http.StatusNotFound, "NotAuthorizedOrFoundKmsKey", "The key does not exist, or the service may not use it."}
	}
	*settings = changed
	return reply(x, changed)
}

func (c *Cloud) bucketRoutes() {
	c.route(storage, "GET /n", "", func(x *exchange) error { return reply(x, Namespace) })
	c.route(storage, "GET /n/"+Namespace+"/b", "inspect buckets", func(x *exchange) error {
		var all []BucketSettings
		for _, name := range slices.Sorted(maps.Keys(c.buckets)) {
			all = append(all, c.buckets[name].BucketSettings)
		}
		return reply(x, paged(x, all, pageSize))
	})
	c.route(storage, "POST /n/"+Namespace+"/b", "manage buckets", func(x *exchange) error {
		made := &bucket{objects: map[string][]version{}}
		if err := c.configure(x, &made.BucketSettings); err != nil {
			return err
		}
		if c.buckets[made.Name] != nil {
			return refusal{http.StatusConflict, "BucketAlreadyExists", "The bucket exists."}
		}
		c.buckets[made.Name] = made
		return nil
	})
	c.onBucket(storage, "GET "+inBucket, "read buckets", func(x *exchange, b *bucket) error { return reply(x, b.BucketSettings) })
	c.onBucket(storage, "POST "+inBucket, "use buckets", func(x *exchange, b *bucket) error { return c.configure(x, &b.BucketSettings) })
	c.onBucket(storage, "DELETE "+inBucket, "manage buckets", func(_ *exchange, b *bucket) error {
		if len(b.objects) > 0 {
			return refusal{http.StatusConflict, "BucketNotEmpty", "The bucket has versions of objects."}
		}
		delete(c.buckets, b.Name)
		return nil
	})
	c.onBucket(storage, "GET "+inBucket+"/u", "read buckets", func(x *exchange, _ *bucket) error { return reply(x, []string{}) })
	c.onBucket(storage, "GET "+inBucket+"/l", "read buckets", func(x *exchange, b *bucket) error {
		if b.Rules == "" {
			return refusal{http.StatusNotFound, "LifecyclePolicyNotFound", "The bucket has no lifecycle policy."}
		}
		x.answer = []byte(b.Rules)
		x.header.Set("ETag", b.rulesTag)
		return nil
	})
	c.onBucket(storage, "PUT "+inBucket+"/l", "manage buckets", func(x *exchange, b *bucket) error {
		if tag := x.Header.Get("If-Match"); tag != "" && tag != b.rulesTag {
			return errIfMatch
		}
		if !c.storageMay("manage objects", b.Name) {
			return refusal{http.StatusBadRequest, "InsufficientServicePermissions", "The service may not manage the bucket's objects."}
		}
		c.serial++
		b.Rules, b.rulesTag, x.answer = string(x.body), strconv.Itoa(c.serial), x.body
		return nil
	})
}

// AddBucket makes a bucket that terrace did not.
func (c *Cloud) AddBucket(settings BucketSettings) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.buckets[settings.Name] = &bucket{settings, "first", map[string][]version{}}
}

// Bucket returns the settings of one that exists.
func (c *Cloud) Bucket(name string) BucketSettings {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.buckets[name].BucketSettings
}
