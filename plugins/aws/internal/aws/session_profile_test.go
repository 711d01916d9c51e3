package aws

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/config"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestTheSDKReadsASessionsProfileBesideTheMachinesOwn(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "it's a folder")
	expect.OK(t, os.Mkdir(dir, 0o700))
	own := filepath.Join(t.TempDir(), "config")
	expect.OK(t, os.WriteFile(own, []byte("[default]\naws_access_key_id = default\naws_secret_access_key = x\n[profile named]\naws_access_key_id = named\naws_secret_access_key = x"), 0o600))
	useOnly(t, "AWS_CONFIG_FILE="+own)
	end := time.Now().Add(time.Hour).Truncate(time.Second)
	session := ststypes.Credentials{AccessKeyId: new("session"), SecretAccessKey: new("x"), SessionToken: new("x"), Expiration: &end}
	for name, value := range got(writeSessionProfile(dir, session))(t) {
		t.Setenv(name, value)
	}

	credentials := got(got(config.LoadDefaultConfig(t.Context()))(t).Credentials.Retrieve(t.Context()))(t)
	expect.Equal(t, "the key", credentials.AccessKeyID, "session")
	expect.Equal(t, "how early it is read again", end.Sub(credentials.Expires), renewalMargin)
	credentials = got(got(config.LoadDefaultConfig(t.Context(), config.WithSharedConfigProfile("named")))(t).Credentials.Retrieve(t.Context()))(t)
	expect.Equal(t, "the key of a profile that a provider names", credentials.AccessKeyID, "named")
}
