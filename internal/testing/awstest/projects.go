package awstest

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// project is one of CodeBuild's, as the API writes it. None is changed in place.
type project struct {
	Name        string `json:"name"`
	ARN         string `json:"arn"`
	Description string `json:"description,omitempty"`
	buildSettings
	Logs  logsConfig `json:"logsConfig,omitzero"`
	Tags  []tag      `json:"tags,omitempty"`
	Limit int        `json:"concurrentBuildLimit,omitempty"`
	// Retries is only stored.
	Retries int `json:"autoRetryLimit"`
}

// buildSettings are what a build takes from its project.
type buildSettings struct {
	Source struct {
		Type      string `json:"type"`
		Location  string `json:"location,omitempty"`
		Buildspec string `json:"buildspec,omitempty"`
	} `json:"source"`
	Artifacts     artifacts       `json:"artifacts"`
	Cache         json.RawMessage `json:"cache,omitempty"`
	Environment   environment     `json:"environment"`
	Role          string          `json:"serviceRole"`
	Timeout       int             `json:"timeoutInMinutes"`
	QueuedTimeout int             `json:"queuedTimeoutInMinutes"`
	Key           string          `json:"encryptionKey,omitempty"`
	VPC           VPC             `json:"vpcConfig,omitzero"`
}

type artifacts struct {
	Type     string `json:"type"`
	Location string `json:"location,omitempty"`
}

type environment struct {
	Type        string     `json:"type"`
	Image       string     `json:"image"`
	Compute     string     `json:"computeType"`
	Variables   []variable `json:"environmentVariables,omitempty"`
	Privileged  bool       `json:"privilegedMode"`
	Credentials string     `json:"imagePullCredentialsType,omitempty"`
}

type variable struct {
	Name  string `json:"name"`
	Value string `json:"value"`
	Type  string `json:"type"`
}

type logsConfig struct {
	CloudWatch struct {
		Status string `json:"status"`
		Group  string `json:"groupName,omitempty"`
		Stream string `json:"streamName,omitempty"`
	} `json:"cloudWatchLogs,omitzero"`
	S3 json.RawMessage `json:"s3Logs,omitempty"`
}

type tag struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

// VPC is the network that a project's builds join. The zero value is none.
type VPC struct {
	ID             string   `json:"vpcId"`
	Subnets        []string `json:"subnets"`
	SecurityGroups []string `json:"securityGroupIds"`
}

// Project is what a test sees of a CodeBuild project.
type Project struct {
	Name, Description, Role, Image, Buildspec string
	// Env has the variables as written: a secret's name, and not its value.
	Env, Tags      map[string]string
	VPC            VPC
	TimeoutMinutes int
}

// Projects returns the CodeBuild projects, sorted by name.
func (c *Cloud) Projects() (all []Project) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(c.projects)) {
		p, tags := c.projects[name], map[string]string{}
		for _, tag := range p.Tags {
			tags[tag.Key] = tag.Value
		}
		all = append(all, Project{
			Name: name, Description: p.Description, Role: p.Role, Image: p.Environment.Image, Buildspec: p.Source.Buildspec,
			Env: p.Environment.asWritten(), Tags: tags, VPC: p.VPC, TimeoutMinutes: p.Timeout,
		})
	}
	return all
}

func (e environment) asWritten() map[string]string {
	values := map[string]string{}
	for _, v := range e.Variables {
		values[v.Name] = v.Value
	}
	return values
}

func (c *Cloud) projectNames() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.projects))
}

type projectReply struct {
	Project project `json:"project"`
}

func (c *Cloud) createProject(p project) (projectReply, error) { return c.putProject(p, false) }

// updateProject replaces each part that is given, as a whole.
func (c *Cloud) updateProject(given map[string]json.RawMessage) (projectReply, error) {
	old, err := c.findProject(strings.Trim(string(given["name"]), `"`))
	if err != nil {
		return projectReply{}, err
	}
	parts, err := recode[map[string]json.RawMessage](old)
	if err != nil {
		return projectReply{}, err
	}
	maps.Copy(parts, given)
	updated, err := recode[project](parts)
	if err != nil {
		return projectReply{}, badRequest("SerializationException", "%v", err)
	}
	updated.Name = old.Name
	return c.putProject(updated, true)
}

func recode[Out, In any](input In) (output Out, err error) {
	text, err := json.Marshal(input)
	if err == nil {
		err = json.Unmarshal(text, &output)
	}
	return output, err
}

var isProjectName = regexp.MustCompile(`^[A-Za-z0-9][\w-]{1,149}$`).MatchString

func (c *Cloud) putProject(p project, replace bool) (projectReply, error) {
	p.ARN, p.Role = c.arn("codebuild", "project/"+p.Name), c.roleARN(p.Role)
	if !isProjectName(p.Name) {
		return projectReply{}, invalidInput("Invalid project name: it takes 2 to 150 alphanumeric characters, dashes and underscores")
	}
	if len(p.Description) > 255 || len(p.Tags) > 50 {
		return projectReply{}, invalidInput("Invalid project: at most 255 characters of description and 50 tags are allowed")
	}
	if err := p.complete(); err != nil {
		return projectReply{}, err
	}
	if !c.usableBy("codebuild", p.Role) {
		return projectReply{}, invalidInput("CodeBuild is not authorized to perform: sts:AssumeRole on %s", p.Role)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, taken := c.projects[p.Name]; taken && !replace {
		return projectReply{}, badRequest("ResourceAlreadyExistsException", "Project already exists: %s", p.ARN)
	}
	c.projects[p.Name] = p
	return projectReply{p}, nil
}

// findProject takes a name or an ARN.
func (c *Cloud) findProject(name string) (project, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p, found := c.projects[lastName(name)]; found {
		return p, nil
	}
	return project{}, badRequest("ResourceNotFoundException", "Project cannot be found: %s", c.arn("codebuild", "project/"+lastName(name)))
}

type projectBatch struct {
	Found   []project `json:"projects"`
	Missing []string  `json:"projectsNotFound"`
}

func (c *Cloud) batchGetProjects(input struct{ Names []string }) (projectBatch, error) {
	batch := projectBatch{[]project{}, []string{}}
	for _, name := range input.Names {
		if p, err := c.findProject(name); err == nil {
			batch.Found = append(batch.Found, p)
		} else {
			batch.Missing = append(batch.Missing, name)
		}
	}
	return batch, checkBatch(input.Names)
}

type projectList struct {
	Names []string `json:"projects"`
	Next  string   `json:"nextToken,omitempty"`
}

func (c *Cloud) listProjects(input struct{ NextToken string }) (list projectList, _ error) {
	list.Names, list.Next = pageOfNames(c.projectNames(), input.NextToken)
	return list, nil
}

// deleteProject leaves the builds, and takes a missing project as no error.
func (c *Cloud) deleteProject(input struct{ Name string }) (struct{}, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.projects, lastName(input.Name))
	return struct{}{}, nil
}

// logNames returns no group for a project that keeps no logs.
func (l logsConfig) logNames(project, uuid string) (group, stream string) {
	if l.CloudWatch.Status == "DISABLED" {
		return "", ""
	}
	return cmp.Or(l.CloudWatch.Group, "/aws/codebuild/"+project), strings.TrimPrefix(l.CloudWatch.Stream+"/"+uuid, "/")
}
