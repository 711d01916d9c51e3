package awstest

import (
	"cmp"
	_ "embed"
	"encoding/json"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

//go:embed aws.sh
var awsStandIn string

// stockImage has the system's programs and the aws command.
func (c *Cloud) stockImage() []string {
	c.imageBin = c.t.TempDir()
	programs := fmt.Sprintf("real=%s\ncurl=%s\n", quote(testkit.Program(c.t, "aws")), quote(testkit.Program(c.t, "curl")))
	testkit.WriteScript(c.t, filepath.Join(c.imageBin, "aws"), programs+awsStandIn)
	return []string{"PATH=" + c.imageBin + ":/usr/bin:/bin", "AWS_ENDPOINT_URL=" + c.URL, "AWS_EC2_METADATA_DISABLED=true", "CHECKPOINT_DISABLE=1"}
}

// UseRealDownloads makes builds run the real `aws s3 cp`, for which curl otherwise stands in.
func (c *Cloud) UseRealDownloads() {
	c.t.Helper()
	script := fmt.Sprintf("exec %s \"$@\"\n", quote(testkit.Program(c.t, "aws")))
	testkit.WriteScript(c.t, filepath.Join(c.imageBin, "aws"), script)
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }

// provision does what CodeBuild does as the build's role before any command runs.
func (c *Cloud) provision(b *build) (*container, error) {
	if !c.trusts(b.Role, "codebuild.amazonaws.com") {
		return nil, &apiError{code: "ACCESS_DENIED", message: "Unable to assume role " + b.Role}
	}
	if err := c.openLog(b); err != nil {
		return nil, err
	}
	return newContainer()
}

// furnish gives a container its shell and its variables. Of two with one name, the later counts.
func (c *Cloud) furnish(box *container, b *build, spec buildspec) error {
	assumed, err := askQuery[session](c, "sts", "AssumeRole", url.Values{"RoleArn": {b.Role}, "RoleSessionName": {"AWSCodeBuild-" + b.uuid}})
	if err != nil {
		return err
	}
	role := caller{arn: b.Role, session: assumed.ARN}
	c.remember(assumed.Key, role)
	box.program = "/bin/" + cmp.Or(lastName(spec.Env.Shell), "sh")
	box.env = slices.Concat(c.ImageEnv, []string{
		"AWS_REGION=" + c.Region, "AWS_DEFAULT_REGION=" + c.Region,
		"AWS_ACCESS_KEY_ID=" + assumed.Key, "AWS_SECRET_ACCESS_KEY=" + assumed.Secret, "AWS_SESSION_TOKEN=" + assumed.Token,
		"CODEBUILD_CI=true", "CODEBUILD_BUILD_ID=" + b.ID, "CODEBUILD_BUILD_ARN=" + b.ARN, "CODEBUILD_BUILD_NUMBER=" + strconv.Itoa(b.Number),
		"CODEBUILD_BUILD_IMAGE=" + b.Environment.Image, "CODEBUILD_SRC_DIR=" + box.Path("src"), "CODEBUILD_LOG_PATH=" + b.Logs.Stream,
	})
	for _, v := range append(spec.variables(), b.Environment.Variables...) {
		value, err := c.resolve(role, v)
		if err != nil {
			return fmt.Errorf("the variable %s: %w", v.Name, err)
		}
		box.env = append(box.env, v.Name+"="+value)
	}
	return nil
}

func (c *Cloud) resolve(role caller, v variable) (string, error) {
	switch v.Type {
	case "PARAMETER_STORE":
		if err := c.authorize(role, need{"ssm:GetParameters", c.arn("ssm", "parameter/"+strings.TrimPrefix(v.Value, "/"))}); err != nil {
			return "", err
		}
		found, err := askJSON[struct{ Parameter struct{ Value string } }](c, "ssm", "GetParameter", struct {
			Name           string
			WithDecryption bool
		}{v.Value, true})
		return found.Parameter.Value, err
	case "SECRETS_MANAGER":
		return c.resolveSecret(role, v.Value)
	}
	return v.Value, nil
}

// resolveSecret takes a name or an ARN, and after a colon the key of a secret that is JSON.
func (c *Cloud) resolveSecret(role caller, reference string) (string, error) {
	parts, length := strings.Split(reference, ":"), 1
	if parts[0] == "arn" {
		length = min(7, len(parts))
	}
	found, err := askJSON[struct{ ARN, SecretString string }](c, "secretsmanager", "GetSecretValue", map[string]string{"SecretId": strings.Join(parts[:length], ":")})
	if err == nil {
		err = c.authorize(role, need{"secretsmanager:GetSecretValue", found.ARN})
	}
	if err != nil {
		return found.SecretString, err
	}
	if len(parts) == length || parts[length] == "" {
		return found.SecretString, nil
	}
	var values map[string]string
	if json.Unmarshal([]byte(found.SecretString), &values) != nil || values[parts[length]] == "" {
		return "", fmt.Errorf("the secret has no key %s", parts[length])
	}
	return values[parts[length]], nil
}
