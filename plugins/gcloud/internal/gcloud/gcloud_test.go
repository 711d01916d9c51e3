package gcloud

import (
	"testing"

	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

func TestConformance(t *testing.T) {
	plugintest.Backend(t, Plugin, sdk.BackendConfig{Prefix: "test"})
}
