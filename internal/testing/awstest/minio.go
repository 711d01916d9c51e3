package awstest

import (
	"encoding/base64"

	"github.com/terrace-iac/terrace/internal/testing/jobtest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
)

// StartMinIO starts a real S3 server, which checks signatures and the conditions of
// writes, and knows the administrator's key. It returns the variable that sends S3's requests there.
func (c *Cloud) StartMinIO() (variable string) {
	c.t.Helper()
	program := testkit.Program(c.t, "minio")
	ports, err := jobtest.FreePorts(1)
	check(c.t, err)
	address := "127.0.0.1:" + ports[0]
	env := []string{
		"MINIO_ROOT_USER=" + adminKey, "MINIO_ROOT_PASSWORD=" + adminSecret, "MINIO_UPDATE=off", "MINIO_BROWSER=off",
		// OpenTofu asks for its state to be encrypted.
		"MINIO_KMS_SECRET_KEY=test:" + base64.StdEncoding.EncodeToString(make([]byte, 32)),
	}
	server, err := jobtest.Serve(env, "API: ", program, "server", "--address", address, c.t.TempDir())
	check(c.t, err)
	c.t.Cleanup(server.Stop)
	return "AWS_ENDPOINT_URL_S3=http://" + address
}
