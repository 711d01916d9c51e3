package aws

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	ststypes "github.com/aws/aws-sdk-go-v2/service/sts/types"

	"github.com/terrace-iac/terrace/internal/atomicfile"
)

// A web identity's session reaches OpenTofu as a profile whose credential_process
// prints a file, which the host has replaced before the session ends. So an apply
// that outlives a killed terrace still has the session that it was given last.
const (
	sessionFileVariable = "TERRACE_AWS_SESSION_FILE"

	sessionProfile = "terrace-session"
	sessionConfig  = "\n[profile " + sessionProfile + "]\n" +
		`credential_process = sh -c 'cat "$` + sessionFileVariable + `"'` + "\n"
)

// writeSessionProfile returns the variables that choose the profile.
func writeSessionProfile(dir string, granted ststypes.Credentials) (map[string]string, error) {
	// The machine's own profiles stay, since a provider may name one.
	profiles, err := os.ReadFile(cmp.Or(os.Getenv("AWS_CONFIG_FILE"), config.DefaultSharedConfigFilename()))
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return nil, err
	}
	configFile := filepath.Join(dir, "config")
	if err := atomicfile.Write(configFile, append(profiles, sessionConfig...), 0o600); err != nil {
		return nil, err
	}
	// The SDKs ask again at this time, by which the host has renewed the session.
	expires := aws.ToTime(granted.Expiration)
	expires = expires.Add(-min(renewalMargin, time.Until(expires)/4))
	var printed bytes.Buffer
	err = printForProcess(&printed, aws.Credentials{
		AccessKeyID:     aws.ToString(granted.AccessKeyId),
		SecretAccessKey: aws.ToString(granted.SecretAccessKey),
		SessionToken:    aws.ToString(granted.SessionToken),
		Expires:         expires,
	})
	if err != nil {
		return nil, err
	}
	sessionFile := filepath.Join(dir, "session.json")
	if err := atomicfile.Write(sessionFile, printed.Bytes(), 0o600); err != nil {
		return nil, err
	}
	return map[string]string{
		"AWS_CONFIG_FILE":   configFile,
		"AWS_PROFILE":       sessionProfile,
		sessionFileVariable: sessionFile,
		// Without it, providers on the SDK's first version read no config file.
		"AWS_SDK_LOAD_CONFIG": "1",
	}, nil
}
