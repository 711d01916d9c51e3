package aws

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/terrace-iac/terrace/internal/atomicfile"
	"github.com/terrace-iac/terrace/sdk"
)

// With --role-arn, OpenTofu gets a profile whose credential_process is this
// binary. The user's own credentials would win over a profile, so they are set
// aside under other names, from which the process puts them back. Nothing of
// this needs the host to be alive, and the profile holds no secret.
const (
	processArgument = "role-credentials"
	programVariable = "TERRACE_AWS_PROGRAM"
	roleVariable    = "TERRACE_AWS_ROLE"
	asidePrefix     = "TERRACE_BASE_"

	renewalMargin = 5 * time.Minute

	roleProfile = "terrace-role"
	roleConfig  = "[profile " + roleProfile + "]\n" +
		`credential_process = sh -c 'exec "$` + programVariable + `" ` + processArgument + "'\n"
)

type baseKind int

const (
	plainValue baseKind = iota
	secretValue
	pathValue
)

// baseVariables choose the credentials ahead of a profile, or choose the profile.
var baseVariables = map[string]baseKind{
	"AWS_ACCESS_KEY_ID":           plainValue,
	"AWS_ACCESS_KEY":              plainValue,
	"AWS_SECRET_ACCESS_KEY":       secretValue,
	"AWS_SECRET_KEY":              secretValue,
	"AWS_SESSION_TOKEN":           secretValue,
	"AWS_SECURITY_TOKEN":          secretValue,
	"AWS_PROFILE":                 plainValue,
	"AWS_DEFAULT_PROFILE":         plainValue,
	"AWS_CONFIG_FILE":             pathValue,
	"AWS_ROLE_ARN":                plainValue,
	"AWS_ROLE_SESSION_NAME":       plainValue,
	"AWS_WEB_IDENTITY_TOKEN_FILE": pathValue,
	"AWS_SHARED_CREDENTIALS_FILE": pathValue,
}

// actAsRole adds the variables under which OpenTofu and its providers act as the role.
func (e *environment) actAsRole(access *sdk.StateAccess) error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	config, err := e.writeRoleConfig()
	if err != nil {
		return fmt.Errorf("write the profile for --role-arn: %w", err)
	}
	access.SecretEnv = map[string]string{}
	for name, kind := range baseVariables {
		value := os.Getenv(name)
		if value == "" {
			continue
		}
		if kind == pathValue {
			// OpenTofu runs in another folder.
			if value, err = filepath.Abs(value); err != nil {
				return err
			}
		}
		access.Env[name] = ""
		if kind == secretValue {
			access.SecretEnv[asidePrefix+name] = value
		} else {
			access.Env[asidePrefix+name] = value
		}
	}
	access.Env["AWS_SHARED_CREDENTIALS_FILE"] = os.DevNull
	access.Env["AWS_CONFIG_FILE"] = config
	access.Env["AWS_PROFILE"], access.Env["AWS_DEFAULT_PROFILE"] = roleProfile, roleProfile
	access.Env[programVariable], access.Env[roleVariable] = program, e.role
	return nil
}

func (e *environment) writeRoleConfig() (string, error) {
	if e.home == "" {
		return "", errors.New("terrace has no folder of its own: set TERRACE_HOME")
	}
	path, err := filepath.Abs(filepath.Join(e.home, "aws", "role-profile"))
	if err != nil {
		return "", err
	}
	if written, err := os.ReadFile(path); err == nil && string(written) == roleConfig {
		return path, nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	return path, atomicfile.Write(path, []byte(roleConfig), 0o600)
}

// AnswerCredentialProcess prints the role's credentials and exits, if the
// binary was started as the credential_process of OpenTofu's profile.
func AnswerCredentialProcess() {
	if len(os.Args) != 2 || os.Args[1] != processArgument {
		return
	}
	if err := printRoleCredentials(context.Background(), os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "terrace-plugin-aws:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func printRoleCredentials(ctx context.Context, out io.Writer) error {
	role := os.Getenv(roleVariable)
	if role == "" {
		return errors.New(processArgument + " is for OpenTofu, which terrace starts with " + roleVariable + " set")
	}
	if err := restoreBaseVariables(); err != nil {
		return err
	}
	cfg, err := signIn(ctx, settings{Role: role})
	if err != nil {
		return err
	}
	credentials, err := cfg.Credentials.Retrieve(ctx)
	if err != nil {
		return explain(err, "sts:AssumeRole", role)
	}
	// OpenTofu asks again only once this time has passed.
	credentials.Expires = credentials.Expires.Add(-renewalMargin)
	return printForProcess(out, credentials)
}

// printForProcess writes credentials as a credential_process prints them.
func printForProcess(out io.Writer, credentials aws.Credentials) error {
	return json.NewEncoder(out).Encode(struct {
		Version         int
		AccessKeyID     string `json:"AccessKeyId"`
		SecretAccessKey string
		SessionToken    string
		Expiration      string
	}{1, credentials.AccessKeyID, credentials.SecretAccessKey, credentials.SessionToken, credentials.Expires.UTC().Format(time.RFC3339)})
}

func restoreBaseVariables() error {
	var failures []error
	for name := range baseVariables {
		failures = append(failures, os.Unsetenv(name))
	}
	for _, pair := range os.Environ() {
		if aside, found := strings.CutPrefix(pair, asidePrefix); found {
			name, value, _ := strings.Cut(aside, "=")
			if _, known := baseVariables[name]; known {
				failures = append(failures, os.Setenv(name, value))
			}
		}
	}
	return errors.Join(failures...)
}
