package oci

import (
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
	"github.com/oracle/oci-go-sdk/v65/objectstorage"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// noNetwork signs nothing, and fails each request as Go's resolver does without a network.
type noNetwork struct{}

func (noNetwork) Sign(*http.Request) error { return nil }

func (noNetwork) Do(*http.Request) (*http.Response, error) {
	return nil, &net.DNSError{Err: "network is unreachable", IsTemporary: true}
}

func TestOnlyTheFirstCallDoesNotWaitForANetwork(t *testing.T) {
	client := objectstorage.ObjectStorageClient{BaseClient: common.BaseClient{
		Host: "https://example.test", UserAgent: "test", Signer: noNetwork{}, HTTPClient: dispatcher{noNetwork{}},
	}}
	synctest.Test(t, func(t *testing.T) {
		timeOf := func(metadata common.RequestMetadata) time.Duration {
			began := time.Now()
			err := Do(t.Context(), client.GetNamespace, objectstorage.GetNamespaceRequest{RequestMetadata: metadata})
			expect.Text(t, "the error", err.Error(), "network is unreachable")
			return time.Since(began)
		}
		expect.Equal(t, "the first call ends in seconds", timeOf(FirstCall()) < 5*time.Second, true)
		expect.Equal(t, "the time of a later one", timeOf(Repeats(false)), time.Minute)
	})
}
