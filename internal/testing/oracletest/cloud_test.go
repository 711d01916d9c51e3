package oracletest

import (
	"crypto/rsa"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/oracle/oci-go-sdk/v65/common"
)

func status(t *testing.T, request *http.Request) int {
	t.Helper()
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode
}

func newRequest(t *testing.T, method, address, body string) *http.Request {
	t.Helper()
	request, err := http.NewRequest(method, address, strings.NewReader(body))
	if err != nil {
		t.Fatal(err)
	}
	request.Header.Set("Date", time.Now().UTC().Format(http.TimeFormat))
	return request
}

func TestOnlyWhatWasSignedPasses(t *testing.T) {
	c := Start(t)
	for name, test := range map[string]struct {
		region string
		key    *rsa.PrivateKey
		query  string
		want   int
	}{
		"good":                    {HomeRegion, adminKey(), "", http.StatusOK},
		"another key":             {HomeRegion, resourceKey(), "", http.StatusUnauthorized},
		"changed afterwards":      {HomeRegion, adminKey(), "more=1", http.StatusUnauthorized},
		"outside the home region": {Region, adminKey(), "", http.StatusForbidden},
	} {
		request := newRequest(t, http.MethodPost, c.url+"/identity/"+test.region+"/20160918/groups", `{"name":"g","description":"d","compartmentId":"`+Tenancy+`"}`)
		provider := common.NewRawConfigurationProvider(Tenancy, Admin, Region, fingerprint(&adminKey().PublicKey), privatePEM(test.key), nil)
		if err := common.DefaultRequestSigner(provider).Sign(request); err != nil {
			t.Fatal(err)
		}
		request.URL.RawQuery = test.query
		if got := status(t, request); got != test.want {
			t.Errorf("%s: got the status %d, want %d", name, got, test.want)
		}
	}
}

func TestS3RefusesChunksAndCRCs(t *testing.T) {
	c := Start(t)
	for header, want := range map[[2]string]int{
		{"Content-Encoding", "aws-chunked"}:  http.StatusNotImplemented,
		{"X-Amz-Checksum-Crc32", "AAAAAA=="}: http.StatusNotImplemented,
		{"Authorization", "none"}:            http.StatusForbidden,
	} {
		request := newRequest(t, http.MethodPut, c.url+"/"+s3.name+"/"+Region+"/bucket/key", "state")
		request.Header.Set(header[0], header[1])
		if got := status(t, request); got != want {
			t.Errorf("%s: got the status %d, want %d", header, got, want)
		}
	}
}
