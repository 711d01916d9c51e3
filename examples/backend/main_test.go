package main

import (
	"fmt"
	"testing"

	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

func TestConformance(t *testing.T) {
	plugintest.Backend(t, plugin, sdk.BackendConfig{Prefix: "test", Settings: fmt.Appendf(nil, `{"share_mount": %q}`, t.TempDir())})
}
