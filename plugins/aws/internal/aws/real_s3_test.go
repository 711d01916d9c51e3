package aws

import (
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/awstest"
	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

func TestConformanceOnARealS3Server(t *testing.T) {
	cloud := awstest.Start(t)
	useOnly(t, append(cloud.Env(), cloud.StartMinIO())...)
	plugintest.Backend(t, Plugin, sdk.BackendConfig{Prefix: "test", Home: t.TempDir()})

	t.Setenv("AWS_SECRET_ACCESS_KEY", "another")
	wantError(t, errorOf(open(t, "test").List(t.Context(), "", "")), sdk.ErrDenied, "SignatureDoesNotMatch")
}
