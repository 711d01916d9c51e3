package awstest

import (
	"errors"
	"net/http"
)

// keptSetting is a setting of a bucket that the gateway keeps from moto, which
// would refuse plain HTTP under a TLS-only policy, and drops parts of a lifecycle.
type keptSetting struct {
	missingCode, missingMessage string
	putStatus                   int
}

var (
	bucketPolicy    = keptSetting{"NoSuchBucketPolicy", "The bucket policy does not exist", http.StatusNoContent}
	bucketLifecycle = keptSetting{"NoSuchLifecycleConfiguration", "The lifecycle configuration does not exist", http.StatusOK}
)

type settingKey struct {
	bucket  string
	setting keptSetting
}

const transitionHeader = "X-Amz-Transition-Default-Minimum-Object-Size"

func (s keptSetting) put(c *Cloud, r *request) (reply, error) {
	bucket, _ := r.bucketAndKey()
	if err := c.checkBucket(bucket); err != nil {
		return reply{}, err
	}
	header := http.Header{}
	if s == bucketLifecycle {
		header.Set(transitionHeader, "all_storage_classes_128K")
		if size := r.Header.Get(transitionHeader); size != "" {
			header.Set(transitionHeader, size)
		}
	} else if statements, err := parsePolicy(string(r.body)); err != nil || len(statements) == 0 {
		return reply{}, badRequest("MalformedPolicy", "Policies must be valid JSON and have a statement")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settings[settingKey{bucket, s}] = reply{http.StatusOK, header, r.body}
	return reply{status: s.putStatus, header: header}, nil
}

func (s keptSetting) get(c *Cloud, r *request) (reply, error) {
	bucket, _ := r.bucketAndKey()
	if err := c.checkBucket(bucket); err != nil {
		return reply{}, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if kept, found := c.settings[settingKey{bucket, s}]; found {
		return kept, nil
	}
	return reply{}, &apiError{http.StatusNotFound, s.missingCode, s.missingMessage}
}

func (s keptSetting) delete(c *Cloud, r *request) (reply, error) {
	bucket, _ := r.bucketAndKey()
	s.drop(c, bucket)
	return reply{status: http.StatusNoContent}, c.checkBucket(bucket)
}

func (s keptSetting) drop(c *Cloud, bucket string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.settings, settingKey{bucket, s})
}

func (c *Cloud) deleteBucket(r *request) (reply, error) {
	answer, err := c.forward(r)
	if bucket, _ := r.bucketAndKey(); err == nil && answer.ok() {
		bucketPolicy.drop(c, bucket)
		bucketLifecycle.drop(c, bucket)
	}
	return answer, err
}

// getBucketEncryption gives the default that every bucket in AWS has.
func (c *Cloud) getBucketEncryption(r *request) (reply, error) {
	answer, err := c.forward(r)
	if answer.status != http.StatusNotFound {
		return answer, err
	}
	const byDefault = `<ServerSideEncryptionConfiguration><Rule>
<ApplyServerSideEncryptionByDefault><SSEAlgorithm>AES256</SSEAlgorithm></ApplyServerSideEncryptionByDefault>
<BucketKeyEnabled>false</BucketKeyEnabled></Rule></ServerSideEncryptionConfiguration>`
	bucket, _ := r.bucketAndKey()
	return reply{status: http.StatusOK, body: []byte(byDefault)}, c.checkBucket(bucket)
}

func (c *Cloud) checkBucket(bucket string) error {
	_, err := c.ask(http.MethodHead, "/"+bucket, c.signed("s3"), nil)
	if errors.Is(err, errMissing) {
		return &apiError{http.StatusNotFound, "NoSuchBucket", "The specified bucket does not exist"}
	}
	return err
}
