package memory_test

import (
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/memory"
	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

func TestItIsABackendLikeTheOthers(t *testing.T) {
	plugintest.Backend(t, sdk.Plugin{Name: "memory", Version: "1.0.0", Backend: memory.New()}, sdk.BackendConfig{Prefix: "dev", Home: t.TempDir()})
}
