package gcloudtest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	crm "google.golang.org/api/cloudresourcemanager/v1"
	"google.golang.org/api/storage/v1"
)

// bucketRoutes keep the settings that fake-gcs-server drops.
func (c *Cloud) bucketRoutes() []route {
	const api, one = "storage", " /storage/v1/b/(*)"
	return []route{
		on("GET"+one, api, "storage.buckets.get", getter(c.Buckets)),
		on("GET /storage/v1/b", api, "storage.buckets.list", func(r *request) (found storage.Buckets, _ error) {
			found.Items, found.NextPageToken = page(r, below(c.Buckets, r.query("prefix")))
			return found, nil
		}),
		on("POST /storage/v1/b", api, "storage.buckets.create", func(r *request) (*storage.Bucket, error) {
			made, err := decode[storage.Bucket](r)
			if err != nil {
				return nil, err
			}
			return made, c.addBucket(made)
		}),
		on("PATCH"+one, api, "storage.buckets.update", c.patchBucket),
		on("GET"+one+"/iam", api, "storage.buckets.getIamPolicy", func(r *request) (*crm.Policy, error) {
			if c.Buckets[r.name] == nil {
				return nil, notFound(r.name)
			}
			return shown(c.bucketPolicies[r.name], r.query("optionsRequestedPolicyVersion") == "3"), nil
		}),
		on("PUT"+one+"/iam", api, "storage.buckets.setIamPolicy", c.setBucketPolicy),
		on("DELETE"+one, api, "storage.buckets.delete", func(r *request) (empty, error) {
			if c.Buckets[r.name] == nil {
				return empty{}, notFound(r.name)
			}
			if left, err := c.store.client.Objects.List(r.name).Versions(true).Do(); err != nil || len(left.Items) > 0 {
				return empty{}, refuse(http.StatusConflict, "The bucket you tried to delete is not empty.")
			}
			delete(c.Buckets, r.name)
			delete(c.bucketPolicies, r.name)
			return empty{}, c.store.client.Buckets.Delete(r.name).Do()
		}),
	}
}

// AddBucket makes a bucket in the project.
func (c *Cloud) AddBucket(bucket *storage.Bucket) {
	c.t.Helper()
	c.With(func(*State) { check(c.t, c.addBucket(bucket)) })
}

func (c *Cloud) addBucket(bucket *storage.Bucket) error {
	switch {
	case len(bucket.Name) > 63 || strings.Contains(bucket.Name, "google"):
		return invalid("Invalid bucket name: %s", bucket.Name)
	case c.Buckets[bucket.Name] != nil:
		return exists(bucket.Name)
	}
	bucket.Metageneration, bucket.ProjectNumber, c.Buckets[bucket.Name] = 1, projectNumber, bucket
	c.bucketPolicies[bucket.Name] = &crm.Policy{Etag: "first"}
	_, err := c.store.client.Buckets.Insert(Project, &storage.Bucket{Name: bucket.Name, Versioning: bucket.Versioning}).Do()
	return err
}

func (c *Cloud) setBucketPolicy(r *request) (*crm.Policy, error) {
	asked, err := decode[crm.Policy](r)
	if err != nil {
		return nil, err
	}
	bucket := c.Buckets[r.name]
	if bucket == nil {
		return nil, notFound(r.name)
	}
	if hasConditions(asked) && bucket.IamConfiguration == nil {
		return nil, refuse(http.StatusPreconditionFailed, "Conditions need uniform bucket-level access.")
	}
	return c.bucketPolicies[r.name], c.replacePolicy(c.bucketPolicies[r.name], asked)
}

func (c *Cloud) patchBucket(r *request) (*storage.Bucket, error) {
	patch, err := decode[storage.Bucket](r)
	bucket, expected := c.Buckets[r.name], r.query("ifMetagenerationMatch")
	switch {
	case err != nil:
		return nil, err
	case bucket == nil:
		return nil, notFound(r.name)
	case expected != "" && expected != fmt.Sprint(bucket.Metageneration):
		return nil, errPrecondition
	}
	bucket.Lifecycle = patch.Lifecycle
	var sent struct {
		Lifecycle struct {
			Rule []struct {
				Condition struct{ DaysSinceNoncurrentTime *int }
			}
		}
	}
	_ = json.Unmarshal(r.body, &sent) // decode has seen it.
	for i, rule := range sent.Lifecycle.Rule {
		// A condition of 0 is one, though the client's type would drop it.
		if days := rule.Condition.DaysSinceNoncurrentTime; days != nil && *days == 0 {
			bucket.Lifecycle.Rule[i].Condition.ForceSendFields = []string{"DaysSinceNoncurrentTime"}
		}
	}
	bucket.Metageneration++
	return bucket, nil
}
