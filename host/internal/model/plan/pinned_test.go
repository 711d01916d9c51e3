package plan_test

import (
	"fmt"
	"testing"

	"github.com/terrace-iac/terrace/host/internal/base/mask"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// An approval binds the fingerprint, so another value voids the approvals that users have given.
func TestTheFingerprintIsThatOfTheFirstRelease(t *testing.T) {
	const outputs = `"output_changes":{"url":{"actions":["create"],"before":null,"after":"x","after_unknown":false,"after_sensitive":false}}`
	changed := update(`"before":{"size":1,"key":"a","tags":["x"]},"after":{"size":2,"key":"b","tags":["y"]},"after_unknown":{"id":true},"after_sensitive":{"key":true}`)
	replaced := `{"address":"c.d","previous_address":"c.e","mode":"managed","change":{"actions":["delete","create"],"before":{"a":1},"after":{"a":2},"replace_paths":[["a"]]}}`
	planned := parse(t, resources(changed, replaced)+","+outputs, mask.New())
	expect.Equal(t, "the fingerprint", fmt.Sprintf("%x", planned.Fingerprint), "bd5a0e4764dc7858cc4bb43926ac71929742437f639199d726344d93e6cc599c")
}
