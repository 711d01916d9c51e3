package gcloud

import (
	"context"
	"fmt"
	"regexp"
	"sync"

	"github.com/terrace-iac/terrace/sdk"
)

type settings struct {
	Project  string `json:"project_id"`
	Location string `json:"location"`
	Zone     string `json:"zone"`
	Key      string `json:"google_application_credentials_json"`
}

var (
	isProject  = regexp.MustCompile(`^[a-z][a-z0-9-]{4,28}[a-z0-9]$`).MatchString
	isLocation = regexp.MustCompile(`^[a-z]+-[a-z]+\d+$`).MatchString
	isZone     = regexp.MustCompile(`^[a-z][a-z0-9-]*$`).MatchString
)

// check asks for a place only if there is an environment, since parameters have none.
func (s settings) check(prefix string) error {
	var problems sdk.Problems
	for _, setting := range []struct {
		key, flag, value, kind, example string
		valid                           func(string) bool
		needed                          bool
	}{
		{"project_id", "project-id", s.Project, "project id", "my-project", isProject, true},
		{"location", "location", s.Location, "region", "europe-north1", isLocation, prefix != ""},
		{"zone", "zone", s.Zone, "zone", "europe-north1-a", isZone, prefix != ""},
	} {
		fix := fmt.Sprintf("give one such as --%s %s, or set it in cloud_settings", setting.flag, setting.example)
		if setting.value == "" && setting.needed {
			problems = append(problems, sdk.Problem{Message: fmt.Sprintf("Google Cloud needs a %s (--%s)", setting.kind, setting.flag), Fix: fix})
		} else if setting.value != "" && !setting.valid(setting.value) {
			problems = append(problems, sdk.Problem{Path: []string{setting.key}, Message: fmt.Sprintf("%q is not a %s", setting.value, setting.kind), Fix: fix})
		}
	}
	if len(problems) > 0 {
		return problems
	}
	return nil
}

// environment is one prefix in one project and region.
type environment struct {
	names
	*clients
	zone   string
	signer signer
	writes pacer
	// newAccounts has the ids of the service accounts that this process created.
	newAccounts sync.Map
	// ownExecution is the path of the execution in which this process runs, if any.
	ownExecution string
}

var _ interface {
	sdk.Environment
	sdk.Jobs
	sdk.Agent
	sdk.ServiceAccounts
	sdk.Remover
	sdk.Clusters
} = (*environment)(nil)

func (b backend) Open(ctx context.Context, config sdk.BackendConfig) (sdk.Environment, error) {
	var given settings
	if err := config.Settings.Decode(&given); err != nil {
		return nil, err
	}
	if err := given.check(config.Prefix); err != nil {
		return nil, err
	}
	opened := &environment{names: names{prefix: config.Prefix, project: given.Project, location: given.Location}, zone: given.Zone}
	if err := opened.checkBucketName(); err != nil {
		return nil, err
	}
	where, err := endpointsOf(b.getenv)
	if err != nil {
		return nil, err
	}
	if execution := b.getenv(executionVariable); execution != "" {
		opened.ownExecution = opened.jobPath(b.getenv(runJobVariable)) + "/executions/" + execution
	}
	opened.signer = signer{endpoints: where}
	// A job acts as the job identity, whatever the stored config says.
	if b.getenv(jobVariable) == "" {
		opened.signer.impersonate = b.getenv(impersonateVariable)
		if opened.signer.key, err = where.checkKey(given.Key); err != nil {
			return nil, err
		}
	}
	session, err := opened.signer.signIn(ctx)
	if err != nil {
		return nil, err
	}
	opened.clients, err = newClients(ctx, session, where)
	return opened, err
}
