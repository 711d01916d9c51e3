package awstest

import (
	"net/http"
	"net/url"
)

// largestRead spares tests the content of uploaded programs.
const largestRead = 5 << 20

// Objects returns a bucket's content by key, with "" for an object over 5 MB.
func (c *Cloud) Objects(bucket string) map[string]string {
	c.t.Helper()
	objects := map[string]string{}
	for query := (url.Values{"list-type": {"2"}}); ; {
		body, err := c.ask(http.MethodGet, "/"+bucket+"?"+query.Encode(), c.signed("s3"), nil)
		check(c.t, err)
		page, err := element[struct {
			Contents []struct {
				Key  string
				Size int64
			}
			NextContinuationToken string
		}](body, "ListBucketResult")
		check(c.t, err)
		for _, object := range page.Contents {
			if object.Size > largestRead {
				objects[object.Key] = ""
				continue
			}
			answer, err := c.moto.send(http.MethodGet, objectPath(bucket, object.Key), c.signed("s3"), nil)
			check(c.t, err)
			// A running job may have deleted it since the listing.
			if answer.ok() {
				objects[object.Key] = string(answer.body)
			}
		}
		if page.NextContinuationToken == "" {
			return objects
		}
		query.Set("continuation-token", page.NextContinuationToken)
	}
}

// Put writes an object into a bucket that exists.
func (c *Cloud) Put(bucket, key, content string) {
	c.t.Helper()
	header := c.signed("s3")
	header.Set("Content-Type", "application/octet-stream")
	_, err := c.ask(http.MethodPut, objectPath(bucket, key), header, []byte(content))
	check(c.t, err)
}

func objectPath(bucket, key string) string {
	return (&url.URL{Path: "/" + bucket + "/" + key}).EscapedPath()
}
