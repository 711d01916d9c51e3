package awstest

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"
)

// The states of a build, and of its phases.
const (
	inProgress = "IN_PROGRESS"
	succeeded  = "SUCCEEDED"
	failed     = "FAILED"
	stopped    = "STOPPED"
	timedOut   = "TIMED_OUT"
)

// buildRecord is a build as the API writes it.
type buildRecord struct {
	ID      string `json:"id"`
	ARN     string `json:"arn"`
	Number  int    `json:"buildNumber"`
	Project string `json:"projectName"`
	buildSettings
	Status   string       `json:"buildStatus"`
	Complete bool         `json:"buildComplete"`
	Phase    string       `json:"currentPhase"`
	Phases   []phase      `json:"phases"`
	Logs     logsLocation `json:"logs"`
	Started  float64      `json:"startTime"`
	Ended    float64      `json:"endTime,omitempty"`
}

type phase struct {
	Type     string         `json:"phaseType"`
	Status   string         `json:"phaseStatus,omitempty"`
	Contexts []phaseContext `json:"contexts,omitempty"`
	Started  float64        `json:"startTime,omitempty"`
}

type phaseContext struct {
	Code    string `json:"statusCode"`
	Message string `json:"message"`
}

type logsLocation struct {
	Group    string `json:"groupName,omitempty"`
	Stream   string `json:"streamName,omitempty"`
	DeepLink string `json:"deepLink,omitempty"`
}

// build is a record, and what runs behind it. The Cloud's mutex guards what changes.
type build struct {
	buildRecord
	request    startRequest
	uuid       string
	logsConfig logsConfig
	log        []byte
	// These are the quirks as they were at its start.
	spent           time.Duration
	denied, lateVPC bool

	stop context.CancelCauseFunc
	done chan struct{}
}

func (b *build) record() buildRecord {
	record := b.buildRecord
	record.Phases = slices.Clone(record.Phases)
	if b.lateVPC && b.Phase == "QUEUED" {
		record.VPC = VPC{}
	}
	return record
}

type startRequest struct {
	ProjectName, IdempotencyToken                                                                 string
	BuildspecOverride, SourceTypeOverride, SourceLocationOverride, ServiceRoleOverride            string
	ImageOverride, ComputeTypeOverride, EnvironmentTypeOverride, ImagePullCredentialsTypeOverride string
	TimeoutInMinutesOverride, QueuedTimeoutInMinutesOverride                                      int
	EnvironmentVariablesOverride                                                                  []variable
	ArtifactsOverride                                                                             artifacts
	LogsConfigOverride                                                                            *logsConfig
}

func (r startRequest) override(s buildSettings) buildSettings {
	s.Source.Buildspec = cmp.Or(r.BuildspecOverride, s.Source.Buildspec)
	if r.SourceTypeOverride != "" {
		s.Source.Type, s.Source.Location = r.SourceTypeOverride, r.SourceLocationOverride
	}
	s.Artifacts = cmp.Or(r.ArtifactsOverride, s.Artifacts)
	s.Role = cmp.Or(r.ServiceRoleOverride, s.Role)
	s.Timeout = cmp.Or(r.TimeoutInMinutesOverride, s.Timeout)
	s.QueuedTimeout = cmp.Or(r.QueuedTimeoutInMinutesOverride, s.QueuedTimeout)
	e := &s.Environment
	e.Image, e.Compute = cmp.Or(r.ImageOverride, e.Image), cmp.Or(r.ComputeTypeOverride, e.Compute)
	e.Type, e.Credentials = cmp.Or(r.EnvironmentTypeOverride, e.Type), cmp.Or(r.ImagePullCredentialsTypeOverride, e.Credentials)
	kept := slices.DeleteFunc(slices.Clone(e.Variables), func(old variable) bool {
		return slices.ContainsFunc(r.EnvironmentVariablesOverride, func(v variable) bool { return v.Name == old.Name })
	})
	e.Variables = slices.Concat(kept, r.EnvironmentVariablesOverride)
	return s
}

type buildReply struct {
	Build buildRecord `json:"build"`
}

const tokenLife = 5 * time.Minute

func (c *Cloud) startBuild(request startRequest) (buildReply, error) {
	p, err := c.findProject(request.ProjectName)
	if err != nil {
		return buildReply{}, err
	}
	settings := request.override(p.buildSettings)
	if err := settings.complete(); err != nil {
		return buildReply{}, err
	}
	if settings.Source.Type == "CODEPIPELINE" {
		return buildReply{}, invalidInput("ArtifactsOverride must be set when using artifacts type CodePipelines")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, b := range c.builds {
		if token := request.IdempotencyToken; token == "" || token != b.request.IdempotencyToken || now() > b.Started+tokenLife.Seconds() {
			continue
		}
		if !reflect.DeepEqual(request, b.request) {
			return buildReply{}, invalidInput("Parameter mismatch: the idempotency token was used with other parameters")
		}
		return buildReply{b.record()}, nil
	}
	if err := c.checkQuotas(p); err != nil {
		return buildReply{}, err
	}
	ctx, stop := context.WithCancelCause(context.Background())
	b := &build{request: request, uuid: newUUID(), logsConfig: *cmp.Or(request.LogsConfigOverride, &p.Logs), stop: stop, done: make(chan struct{})}
	b.spent, b.denied, b.lateVPC = c.spent, c.deniedBuilds > 0, c.lateVPC
	c.deniedBuilds--
	settings.Timeout = min(settings.Timeout, cmp.Or(c.mostMinutes, settings.Timeout))
	id := p.Name + ":" + b.uuid
	b.buildRecord = buildRecord{
		ID: id, ARN: c.arn("codebuild", "build/"+id), Number: len(c.buildIDs(p.Name)) + 1, Project: p.Name, buildSettings: settings,
		Status: inProgress, Phase: "QUEUED", Phases: []phase{{Type: "SUBMITTED", Status: succeeded}, {Type: "QUEUED"}}, Started: now(),
	}
	c.builds = append(c.builds, b)
	go c.runBuild(ctx, b, c.hold)
	return buildReply{b.record()}, nil
}

// checkQuotas needs the mutex held.
func (c *Cloud) checkQuotas(p project) error {
	inAccount, inProject := 0, 0
	for _, b := range c.builds {
		if !b.Complete {
			inAccount++
			if b.Project == p.Name {
				inProject++
			}
		}
	}
	switch {
	case c.buildQuota >= 0 && inAccount >= c.buildQuota:
		return badRequest("AccountLimitExceededException", "Cannot have more than %d builds in queue for the account", c.buildQuota)
	case p.Limit > 0 && inProject >= p.Limit:
		return badRequest("AccountLimitExceededException", "Concurrent build limit exceeded for the project")
	}
	return nil
}

// buildIDs has the oldest first, and needs the mutex held.
func (c *Cloud) buildIDs(project string) (ids []string) {
	for _, b := range c.builds {
		if b.Project == project {
			ids = append(ids, b.ID)
		}
	}
	return ids
}

// findBuild takes an ID or an ARN, and needs the mutex held.
func (c *Cloud) findBuild(id string) *build {
	if i := slices.IndexFunc(c.builds, func(b *build) bool { return b.ID == lastName(id) }); i >= 0 {
		return c.builds[i]
	}
	return nil
}

type buildBatch struct {
	Found   []buildRecord `json:"builds"`
	Missing []string      `json:"buildsNotFound"`
}

func (c *Cloud) batchGetBuilds(input struct{ IDs []string }) (buildBatch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	batch := buildBatch{[]buildRecord{}, []string{}}
	for _, id := range input.IDs {
		if b := c.findBuild(id); b != nil {
			batch.Found = append(batch.Found, b.record())
		} else {
			batch.Missing = append(batch.Missing, id)
		}
	}
	return batch, checkBatch(input.IDs)
}

type buildList struct {
	IDs  []string `json:"ids"`
	Next string   `json:"nextToken,omitempty"`
}

func (c *Cloud) listBuilds(input struct{ ProjectName, SortOrder, NextToken string }) (list buildList, _ error) {
	p, err := c.findProject(input.ProjectName)
	if err != nil {
		return list, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	ids := c.buildIDs(p.Name)
	if input.SortOrder != "" && len(ids) > 100 {
		return list, invalidInput("A sort order is not supported for a project with more than 100 builds")
	}
	if input.SortOrder != "ASCENDING" {
		slices.Reverse(ids)
	}
	list.IDs, list.Next = page(ids, input.NextToken, func(id string) string { return id })
	return list, nil
}

var errStopped, errTimedOut = errors.New("the build was stopped"), errors.New("the build has timed out")

// stopBuild does not wait: as in AWS, the build ends a moment later.
func (c *Cloud) stopBuild(input struct{ ID string }) (buildReply, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	b := c.findBuild(input.ID)
	if b == nil {
		return buildReply{}, badRequest("ResourceNotFoundException", "Build %s does not exist", input.ID)
	}
	b.stop(errStopped)
	return buildReply{b.record()}, nil
}
