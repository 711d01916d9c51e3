package awstest

import (
	"cmp"
	"encoding/xml"
	"net/http"
	"net/url"
	"strings"
)

// bucketSettings names operations by their query key, less the verb.
var bucketSettings = map[string]string{
	"accelerate": "BucketAccelerateConfiguration", "acl": "BucketAcl", "cors": "BucketCors", "encryption": "BucketEncryption",
	"lifecycle": "BucketLifecycleConfiguration", "location": "BucketLocation", "logging": "BucketLogging",
	"notification": "BucketNotificationConfiguration", "object-lock": "ObjectLockConfiguration",
	"ownershipControls": "BucketOwnershipControls", "policy": "BucketPolicy", "policyStatus": "BucketPolicyStatus",
	"publicAccessBlock": "PublicAccessBlock", "replication": "BucketReplication", "requestPayment": "BucketRequestPayment",
	"tagging": "BucketTagging", "versioning": "BucketVersioning", "website": "BucketWebsite",
}

// s3Actions has the operations whose action has another name.
var s3Actions = map[string]string{
	"ListBuckets": "ListAllMyBuckets", "HeadBucket": "ListBucket", "ListObjects": "ListBucket", "ListObjectsV2": "ListBucket",
	"ListObjectVersions": "ListBucketVersions", "ListMultipartUploads": "ListBucketMultipartUploads",
	"HeadObject": "GetObject", "CopyObject": "PutObject", "DeleteObjects": "DeleteObject", "ListParts": "ListMultipartUploadParts",
	"CreateMultipartUpload": "PutObject", "UploadPart": "PutObject", "UploadPartCopy": "PutObject", "CompleteMultipartUpload": "PutObject",
	"GetBucketEncryption": "GetEncryptionConfiguration", "PutBucketEncryption": "PutEncryptionConfiguration",
	"DeleteBucketEncryption":          "PutEncryptionConfiguration",
	"GetBucketLifecycleConfiguration": "GetLifecycleConfiguration", "PutBucketLifecycleConfiguration": "PutLifecycleConfiguration",
	"DeleteBucketLifecycle": "PutLifecycleConfiguration", "DeleteBucketTagging": "PutBucketTagging",
	"GetPublicAccessBlock": "GetBucketPublicAccessBlock", "PutPublicAccessBlock": "PutBucketPublicAccessBlock",
	"DeletePublicAccessBlock": "PutBucketPublicAccessBlock",
}

func (r *request) bucketAndKey() (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	return bucket, key
}

func (r *request) s3Operation() string {
	bucket, key := r.bucketAndKey()
	switch {
	case bucket == "":
		return "ListBuckets"
	case key == "":
		return r.bucketOperation()
	}
	query, copies := r.URL.Query(), r.Header.Get("X-Amz-Copy-Source") != ""
	switch {
	case query.Has("uploads"):
		return "CreateMultipartUpload"
	case query.Has("uploadId") && copies:
		return "UploadPartCopy"
	case query.Has("uploadId"):
		return map[string]string{"Get": "ListParts", "Put": "UploadPart", "Post": "CompleteMultipartUpload", "Delete": "AbortMultipartUpload"}[r.verb()]
	case query.Has("tagging"):
		return r.verb() + "ObjectTagging"
	case query.Has("acl"):
		return r.verb() + "ObjectAcl"
	case copies:
		return "CopyObject"
	}
	return r.verb() + "Object"
}

func (r *request) bucketOperation() string {
	query := r.URL.Query()
	if query.Has("lifecycle") && r.Method == http.MethodDelete {
		return "DeleteBucketLifecycle"
	}
	for name := range query {
		if setting, known := bucketSettings[name]; known {
			return r.verb() + setting
		}
	}
	switch {
	case query.Has("delete"):
		return "DeleteObjects"
	case query.Has("versions"):
		return "ListObjectVersions"
	case query.Has("uploads"):
		return "ListMultipartUploads"
	case query.Has("list-type"):
		return "ListObjectsV2"
	case r.Method == http.MethodGet:
		return "ListObjects"
	case r.Method == http.MethodPut:
		return "CreateBucket"
	}
	return r.verb() + "Bucket"
}

func (c *Cloud) s3Needs(r *request) []need {
	bucket, key := r.bucketAndKey()
	action := "s3:" + cmp.Or(s3Actions[r.operation], r.operation)
	if bucket == "" {
		return []need{{action, "*"}}
	}
	var batch struct {
		Object []struct {
			Key       string
			VersionID string `xml:"VersionId"`
		}
	}
	var needs []need
	if r.operation == "DeleteObjects" && xml.Unmarshal(r.body, &batch) == nil && len(batch.Object) > 0 {
		for _, object := range batch.Object {
			needs = append(needs, c.s3Need(action, bucket+"/"+object.Key, object.VersionID))
		}
		return needs
	}
	path := bucket
	if key != "" {
		path += "/" + key
	}
	needs = append(needs, c.s3Need(action, path, r.URL.Query().Get("versionId")))
	if source, err := url.Parse("/" + strings.TrimPrefix(r.Header.Get("X-Amz-Copy-Source"), "/")); err == nil && source.Path != "/" {
		needs = append(needs, c.s3Need("s3:GetObject", source.Path[1:], source.Query().Get("versionId")))
	}
	if r.Header.Get("X-Amz-Tagging") != "" {
		needs = append(needs, c.s3Need("s3:PutObjectTagging", path, ""))
	}
	if r.Header.Get("If-Match") != "" && (action == "s3:PutObject" || action == "s3:DeleteObject") {
		needs = append(needs, c.s3Need("s3:GetObject", path, ""))
	}
	return needs
}

func (c *Cloud) s3Need(action, path, version string) need {
	if version != "" {
		action = strings.Replace(action, "Object", "ObjectVersion", 1)
	}
	return need{action, "arn:" + c.partition() + ":s3:::" + path}
}
