package git

import (
	"net"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/sdk"
)

func TestASilentServerIsGivenUpAndNamed(t *testing.T) {
	usual := longestSilence
	longestSilence = 50 * time.Millisecond
	t.Cleanup(func() { longestSilence = usual })
	// The system accepts its connections, and nobody reads them.
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	expect.OK(t, err)
	defer silent.Close()

	for _, scheme := range []string{"http", "https", "git", "ssh"} {
		url := scheme + "://" + silent.Addr().String() + "/modules"
		config := sdk.SourceConfig{URL: url, CacheDir: t.TempDir(), SSH: sdk.SSHLogin{IgnoreHostKey: scheme == "ssh"}}
		repo, err := source{}.Open(t.Context(), config)
		if err == nil {
			_, err = repo.Versions(t.Context())
		}
		expect.Error(t, err, silent.Addr().String(), "sent nothing")
	}
}
