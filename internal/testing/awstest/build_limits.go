package awstest

import (
	"cmp"
	"slices"
	"strings"
)

func invalidInput(format string, args ...any) error {
	return badRequest("InvalidInputException", format, args...)
}

func checkBatch(names []string) error {
	if len(names) < 1 || len(names) > 100 {
		return invalidInput("Invalid batch: it takes 1 to 100 items, and has %d", len(names))
	}
	return nil
}

// complete fills in CodeBuild's defaults, and holds the settings to its limits.
func (s *buildSettings) complete() error {
	s.Timeout, s.QueuedTimeout = cmp.Or(s.Timeout, 60), cmp.Or(s.QueuedTimeout, 480)
	s.Environment.Credentials = cmp.Or(s.Environment.Credentials, "CODEBUILD")
	if s.VPC.ID == "" && len(s.VPC.Subnets)+len(s.VPC.SecurityGroups) == 0 {
		s.VPC = VPC{}
	} else if s.VPC.ID == "" || len(s.VPC.Subnets) == 0 || len(s.VPC.SecurityGroups) == 0 {
		return invalidInput("Invalid vpc config: it takes a VPC, a subnet and a security group")
	}
	switch {
	case s.Timeout < 5 || s.Timeout > 2160:
		return invalidInput("Invalid timeout: it must be between 5 and 2160 minutes")
	case s.QueuedTimeout < 5 || s.QueuedTimeout > 480:
		return invalidInput("Invalid queued timeout: it must be between 5 and 480 minutes")
	case len(s.VPC.Subnets) > 16:
		return invalidInput("Invalid vpc config: the maximum number of subnets is 16")
	case len(s.VPC.SecurityGroups) > 5:
		return invalidInput("Invalid vpc config: the maximum number of security groups is 5")
	case s.Source.Type == "" || s.Artifacts.Type == "":
		return invalidInput("Invalid project: the source and the artifacts need a type")
	case (s.Source.Type == "CODEPIPELINE") != (s.Artifacts.Type == "CODEPIPELINE"):
		return invalidInput("Invalid input: when using CodePipeline both sourceType, and artifactType must be set to: CODEPIPELINE")
	case s.Source.Type == "NO_SOURCE" && (s.Source.Buildspec == "" || s.Source.Location != ""):
		return invalidInput("Invalid project source: NO_SOURCE takes a buildspec and no location")
	}
	return s.Environment.complete()
}

func (e *environment) complete() error {
	switch {
	case e.Type == "" || e.Image == "" || e.Compute == "":
		return invalidInput("Invalid project environment: it needs a type, an image and a compute type")
	case e.Credentials == "SERVICE_ROLE" && strings.HasPrefix(e.Image, "aws/codebuild/"):
		return invalidInput("Invalid input: cannot use a CodeBuild curated image with imagePullCredentialsType SERVICE_ROLE")
	}
	e.Variables = slices.Clone(e.Variables)
	for i, v := range e.Variables {
		e.Variables[i].Type = cmp.Or(v.Type, "PLAINTEXT")
		if v.Name == "" || strings.HasPrefix(v.Name, "CODEBUILD_") {
			return invalidInput("Invalid environment variable %q: a name may not be empty or start with CODEBUILD_", v.Name)
		}
	}
	return nil
}
