package aws

import (
	"maps"
	"regexp"

	"github.com/terrace-iac/terrace/plugins/internal/launcher"
	"github.com/terrace-iac/terrace/sdk"
)

const (
	// jobVariable tells the plugin that it runs in one of terrace's own jobs.
	jobVariable    = "TERRACE_AWS_JOB"
	bucketVariable = "TERRACE_AWS_BUCKET"
	// buildVariable is CodeBuild's own.
	buildVariable = "CODEBUILD_BUILD_ID"
)

// download tries for ten minutes, since a new role or bucket may refuse that long.
const download = `for terrace_pause in 1 2 4 8 15 30 60 60 60 60 60 60 60 60 60 ""; do
  aws s3 cp "s3://$` + bucketVariable + `/$1" "$2" --only-show-errors && return
  [ -n "$terrace_pause" ] || return 1
  sleep "$terrace_pause"
done`

var jobScript = launcher.Script(download, "aws")

// buildspec is the same for every job: no value ever becomes part of a command.
var buildspec = "version: 0.2\nphases:\n  build:\n    commands:\n      - |\n" + regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(jobScript, "        $1")

// jobVariables returns what the script and the plugin in the job need. id finds the build again.
func (n names) jobVariables(id string, job sdk.Job) (map[string]string, error) {
	variables, err := launcher.Variables(job)
	if err != nil {
		return nil, err
	}
	maps.Copy(variables, map[string]string{"AWS_REGION": n.region, jobVariable: id, bucketVariable: n.bucket()})
	return variables, nil
}
