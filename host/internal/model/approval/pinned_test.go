package approval_test

import (
	"testing"

	"github.com/terrace-iac/terrace/host/internal/model/approval"
	"github.com/terrace-iac/terrace/internal/testing/expect"
)

// Other values void the approvals that users have given, and make every unit run again.
func TestDigestsAreThoseOfTheFirstRelease(t *testing.T) {
	key := approval.Key("0123456789abcdef0123456789abcdef")
	expect.Equal(t, "a sealed content key", key.Seal("content", "ab12"), "ae553a07baadb555ed3b1c3772b312a5")
	subject := approval.Subject{
		Prefix: "dev", Step: "net", Operation: "apply", ContentKey: "cd34", Tool: "tofu 1.11.5",
		Providers: map[string]string{"b": "2.0.0", "a": "1.0.0"}, Fingerprint: []byte{1, 2, 3},
	}
	expect.Equal(t, "a change digest", key.Digest(subject), "b11b295de851a6280152a451e321f19f")
}
