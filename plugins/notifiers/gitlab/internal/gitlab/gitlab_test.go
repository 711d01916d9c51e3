package gitlab

import (
	"testing"

	"github.com/terrace-iac/terrace/internal/testing/forgetest"
	"github.com/terrace-iac/terrace/sdk"
)

func TestConformance(t *testing.T) { forgetest.Suite(t, Plugin, forgetest.GitLab) }

func TestVariables(t *testing.T) {
	job, comment := forgetest.NewJob(t, Plugin, forgetest.GitLab(t)), sdk.Comment{Key: "dev", Markdown: "text"}
	job.Set("CI_PROJECT_PATH=somebody/fork")
	job.Posts(comment)
	job.Only(7)
	job.Set("CI_API_V4_URL=/api/v4")
	job.Fails(comment, "$CI_API_V4_URL: is no URL")
	job.Set("CI_MERGE_REQUEST_IID=!7")
	job.Fails(comment, "is no number")
}
