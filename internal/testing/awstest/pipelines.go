package awstest

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
)

// pipeline is one of CodePipeline's. It runs nothing.
type pipeline struct {
	Name          string          `json:"name"`
	Version       int             `json:"version"`
	Role          string          `json:"roleArn"`
	Type          string          `json:"pipelineType,omitempty"`
	ArtifactStore json.RawMessage `json:"artifactStore,omitempty"`
	Stages        []stage         `json:"stages"`

	// executions has the newest first.
	executions []execution
}

type stage struct {
	Name    string          `json:"name"`
	Actions json.RawMessage `json:"actions,omitempty"`
}

type execution struct {
	ID      string  `json:"pipelineExecutionId"`
	Status  string  `json:"status"`
	Started float64 `json:"startTime,omitempty"`
}

type pipelineDocument struct {
	Pipeline pipeline `json:"pipeline"`
}

type pipelineRequest struct{ Name, PipelineName, NextToken string }

// AddPipeline makes a pipeline that has had no execution.
func (c *Cloud) AddPipeline(name string) {
	c.t.Helper()
	_, err := c.createPipeline(pipelineDocument{pipeline{
		Name: name, Role: c.roleARN("pipeline"), Type: "V2", Stages: []stage{{Name: "Source"}, {Name: "Run"}},
	}})
	check(c.t, err)
}

// SetExecution gives a pipeline's live execution a status, such as
// "InProgress" or "Succeeded". If none is live, it adds one.
func (c *Cloud) SetExecution(name, status string) {
	c.t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	p, found := c.pipelines[name]
	if !found {
		c.t.Fatalf("there is no pipeline %s", name)
	}
	latest, older := execution{ID: newUUID(), Started: now()}, p.executions
	if len(older) > 0 && (older[0].Status == "InProgress" || older[0].Status == "Stopping") {
		latest, older = older[0], older[1:]
	}
	latest.Status = status
	p.executions = append([]execution{latest}, older...)
	c.pipelines[name] = p
}

func (c *Cloud) createPipeline(input pipelineDocument) (pipelineDocument, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if _, taken := c.pipelines[input.Pipeline.Name]; taken {
		return input, badRequest("PipelineNameInUseException", "A pipeline with the name '%s' already exists in account '%s'", input.Pipeline.Name, c.Account)
	}
	if len(input.Pipeline.Stages) < 2 {
		return input, badRequest("InvalidStructureException", "There should be a minimum of 2 stages in a pipeline")
	}
	input.Pipeline.Version = 1
	c.pipelines[input.Pipeline.Name] = input.Pipeline
	return input, nil
}

func (c *Cloud) getPipeline(input pipelineRequest) (pipelineDocument, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	name := cmp.Or(input.Name, input.PipelineName)
	if p, found := c.pipelines[name]; found {
		return pipelineDocument{p}, nil
	}
	return pipelineDocument{}, badRequest("PipelineNotFoundException", "Account '%s' does not have a pipeline with name '%s'", c.Account, name)
}

func (c *Cloud) deletePipeline(input pipelineRequest) (struct{}, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.pipelines, input.Name)
	return struct{}{}, nil
}

func (c *Cloud) pipelineNames() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.pipelines))
}

type pipelineList struct {
	Pipelines []map[string]string `json:"pipelines"`
	Next      string              `json:"nextToken,omitempty"`
}

func (c *Cloud) listPipelines(input pipelineRequest) (list pipelineList, _ error) {
	var names []string
	names, list.Next = pageOfNames(c.pipelineNames(), input.NextToken)
	for _, name := range names {
		list.Pipelines = append(list.Pipelines, map[string]string{"name": name})
	}
	return list, nil
}

type executionList struct {
	Executions []execution `json:"pipelineExecutionSummaries"`
	Next       string      `json:"nextToken,omitempty"`
}

func (c *Cloud) listExecutions(input pipelineRequest) (list executionList, err error) {
	found, err := c.getPipeline(input)
	list.Executions, list.Next = page(found.Pipeline.executions, input.NextToken, func(e execution) string { return e.ID })
	return list, err
}

type pipelineState struct {
	Name   string       `json:"pipelineName"`
	Stages []stageState `json:"stageStates"`
}

type stageState struct {
	Name   string     `json:"stageName"`
	Latest *execution `json:"latestExecution,omitempty"`
}

// getPipelineState shows the latest execution as being in the last stage.
func (c *Cloud) getPipelineState(input pipelineRequest) (pipelineState, error) {
	found, err := c.getPipeline(input)
	p, state := found.Pipeline, pipelineState{Name: input.Name}
	for i, stage := range p.Stages {
		state.Stages = append(state.Stages, stageState{Name: stage.Name})
		if len(p.executions) > 0 {
			state.Stages[i].Latest = &execution{ID: p.executions[0].ID, Status: "Succeeded"}
			if i == len(p.Stages)-1 {
				state.Stages[i].Latest.Status = p.executions[0].Status
			}
		}
	}
	return state, err
}
