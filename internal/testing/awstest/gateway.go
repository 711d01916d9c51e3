package awstest

import (
	"encoding/json"
	"net/http"
	"strings"
)

// handler answers a request, by itself or through [Cloud.forward].
type handler func(*Cloud, *request) (reply, error)

// handlers has the operations that moto lacks, gets wrong or is slow at, and those from which the gateway learns.
var handlers = map[string]handler{
	"s3:PutBucketPolicy":                 bucketPolicy.put,
	"s3:GetBucketPolicy":                 bucketPolicy.get,
	"s3:DeleteBucketPolicy":              bucketPolicy.delete,
	"s3:PutBucketLifecycleConfiguration": bucketLifecycle.put,
	"s3:GetBucketLifecycleConfiguration": bucketLifecycle.get,
	"s3:DeleteBucketLifecycle":           bucketLifecycle.delete,
	"s3:GetBucketEncryption":             (*Cloud).getBucketEncryption,
	"s3:DeleteBucket":                    (*Cloud).deleteBucket,
	"s3:PutObject":                       (*Cloud).putObject,
	"s3:GetObject":                       (*Cloud).getObject,

	"logs:AssociateKmsKey":    serveJSON((*Cloud).associateKey),
	"logs:DisassociateKmsKey": serveJSON((*Cloud).disassociateKey),
	"logs:DescribeLogGroups":  (*Cloud).describeLogGroups,
	"logs:DeleteLogGroup":     (*Cloud).deleteLogGroup,

	"eks:DescribeCluster": (*Cloud).describeCluster,

	"ssm:PutParameter": (*Cloud).putParameter,

	"iam:CreateRole":              (*Cloud).createRole,
	"iam:CreateServiceLinkedRole": (*Cloud).createLinkedRole,
	"iam:DeletePolicy":            (*Cloud).deletePolicy,
	"iam:CreateAccessKey":         (*Cloud).createAccessKey,
	"iam:DeleteAccessKey":         (*Cloud).deleteAccessKey,

	"sts:AssumeRole":                (*Cloud).assumeRole,
	"sts:AssumeRoleWithWebIdentity": (*Cloud).assumeRole,

	"scheduler:CreateSchedule": (*Cloud).putSchedule,
	"scheduler:UpdateSchedule": (*Cloud).putSchedule,

	"codebuild:CreateProject":        serveJSON((*Cloud).createProject),
	"codebuild:UpdateProject":        serveJSON((*Cloud).updateProject),
	"codebuild:BatchGetProjects":     serveJSON((*Cloud).batchGetProjects),
	"codebuild:ListProjects":         serveJSON((*Cloud).listProjects),
	"codebuild:DeleteProject":        serveJSON((*Cloud).deleteProject),
	"codebuild:StartBuild":           serveJSON((*Cloud).startBuild),
	"codebuild:BatchGetBuilds":       serveJSON((*Cloud).batchGetBuilds),
	"codebuild:ListBuildsForProject": serveJSON((*Cloud).listBuilds),
	"codebuild:StopBuild":            serveJSON((*Cloud).stopBuild),

	"codepipeline:CreatePipeline":         serveJSON((*Cloud).createPipeline),
	"codepipeline:GetPipeline":            serveJSON((*Cloud).getPipeline),
	"codepipeline:ListPipelines":          serveJSON((*Cloud).listPipelines),
	"codepipeline:DeletePipeline":         serveJSON((*Cloud).deletePipeline),
	"codepipeline:ListPipelineExecutions": serveJSON((*Cloud).listExecutions),
	"codepipeline:GetPipelineState":       serveJSON((*Cloud).getPipelineState),
}

func serveJSON[In, Out any](operation func(*Cloud, In) (Out, error)) handler {
	return func(c *Cloud, r *request) (reply, error) {
		var input In
		if err := json.Unmarshal(r.body, &input); err != nil {
			return reply{}, badRequest("SerializationException", "%v", err)
		}
		output, err := operation(c, input)
		if err != nil {
			return reply{}, err
		}
		return jsonReply(output)
	}
}

func (c *Cloud) serve(w http.ResponseWriter, incoming *http.Request) {
	r, err := readRequest(incoming)
	if err != nil {
		// As in AWS, an upload that breaks off has no effect.
		r.refuse(badRequest("IncompleteBody", "%v", err)).write(w)
		return
	}
	answer, err := c.handle(r)
	if err != nil {
		answer = r.refuse(err)
	}
	answer.write(w)
}

func (c *Cloud) handle(r *request) (reply, error) {
	caller, needs := c.callerOf(r.accessKey), c.needs(r)
	call := Call{
		Service: r.service, Operation: r.operation, Action: needs[0].action, Resource: needs[0].resource,
		AccessKey: r.accessKey, Principal: caller.arn,
		ByTool: strings.Contains(r.UserAgent(), "OpenTofu") || strings.Contains(r.UserAgent(), "Terraform"),
	}
	err := c.admit(r, caller, needs, &call)
	c.mu.Lock()
	index := len(c.calls)
	c.calls = append(c.calls, call)
	c.mu.Unlock()
	if err != nil {
		return reply{}, err
	}
	if r.service == "iam" && call.Mutates() {
		defer c.policies.forget()
	}
	answer, err := c.route(r)
	if call.Action == "s3:GetObject" && answer.status == http.StatusNotFound {
		if err = c.hideMissingKey(r, caller, &call); err != nil {
			c.mu.Lock()
			c.calls[index] = call
			c.mu.Unlock()
		}
	}
	return answer, err
}

// admit decides whether a call gets to its service, and notes why not.
func (c *Cloud) admit(r *request, caller caller, needs []need, call *Call) error {
	if err := caller.checkKey(r.service); err != nil {
		return err
	}
	for _, need := range needs {
		if err := c.authorizeCall(caller, need, call); err != nil {
			return err
		}
	}
	if err := c.faults.strike(*call); err != nil {
		call.Failed = true
		return err
	}
	if r.service == "codebuild" && r.accessKey != cliKey {
		return c.faults.throttle()
	}
	return nil
}

func (c *Cloud) route(r *request) (reply, error) {
	if own := handlers[r.service+":"+r.operation]; own != nil {
		return own(c, r)
	}
	if r.service == "codebuild" || r.service == "codepipeline" {
		return reply{}, badRequest("UnknownOperationException", "package awstest does not serve %s:%s", r.service, r.operation)
	}
	return c.forward(r)
}

func (c *Cloud) forward(r *request) (reply, error) { return c.forwardAs(r.Method, r) }

func (c *Cloud) forwardAs(method string, r *request) (reply, error) {
	header := r.Header.Clone()
	header.Del("Expect")
	if r.accessKey == "" {
		header.Set("Authorization", c.signed(r.service).Get("Authorization"))
	}
	return c.moto.send(method, r.URL.RequestURI(), header, r.body)
}
