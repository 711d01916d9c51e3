package mask

import "testing"

func TestCredentialsAreToldFromOtherVariables(t *testing.T) {
	m := New()
	m.AddEnvironment([]string{
		"AWS_SECRET_ACCESS_KEY=of-the-cloud-0123", "TF_TOKEN_example_org=of-the-registry-0123", "CI_JOB_TOKEN=of-the-runner-0123",
		`GOOGLE_CREDENTIALS={"project_id": "a-project-with-a-long-name", "private_key": "first-line-of-the-key\nsecond-line-of-the-key\n"}`,
		`DOCKER_AUTH_CONFIG={"auths": {"example.org": {"auth": "dXNlcjpwYXNzd29yZA=="}}}`,
		"HTTPS_PROXY=http://ann:admin@example.org:3128", "TERRACE_PLUGIN_INDEX=https://ann:of%2fthe-index-0123@example.org",
		"POSTGRES_PASSWORD=postgres", "TERRACE_KEY=the-name-of-a-parameter", "GOOGLE_APPLICATION_CREDENTIALS=/home/ann/the-key-file.json", "EMPTY=",
	})
	for _, secret := range []string{
		"of-the-cloud-0123", "of-the-registry-0123", "of-the-runner-0123", "second-line-of-the-key", "dXNlcjpwYXNzd29yZA==",
		"ann:admin@", "of/the-index-0123", "ann:of%2fthe-index-0123@",
	} {
		if got := m.String("is " + secret); got != "is "+Placeholder {
			t.Errorf("%s is shown as %q", secret, got)
		}
	}
	const harmless = "a-project-with-a-long-name postgres admin the-name-of-a-parameter /home/ann/the-key-file.json example.org"
	if got := m.String(harmless); got != harmless {
		t.Errorf("too much is hidden: %s", got)
	}
}
