package aws

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	logtypes "github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs/types"
	cbtypes "github.com/aws/aws-sdk-go-v2/service/codebuild/types"

	"github.com/terrace-iac/terrace/sdk"
)

const (
	retentionDays = 180
	shownLogLines = 20
	// mostLogPages bounds the search, since pages may be empty.
	mostLogPages = 5
)

// findLogGroup returns nil if the group is missing.
func (e *environment) findLogGroup(ctx context.Context) (*logtypes.LogGroup, error) {
	pages := cloudwatchlogs.NewDescribeLogGroupsPaginator(e.logs, &cloudwatchlogs.DescribeLogGroupsInput{LogGroupNamePrefix: new(e.logGroup())})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, e.explain(err, "logs:DescribeLogGroups", "*")
		}
		for _, group := range page.LogGroups {
			if aws.ToString(group.LogGroupName) == e.logGroup() {
				return &group, nil
			}
		}
	}
	return nil, nil
}

// prepareLogGroup takes the group as it was found.
func (e *environment) prepareLogGroup(ctx context.Context, group *logtypes.LogGroup, key customerKey, setup sdk.Setup) error {
	retain := func() error {
		_, err := e.logs.PutRetentionPolicy(ctx, &cloudwatchlogs.PutRetentionPolicyInput{LogGroupName: new(e.logGroup()), RetentionInDays: new(int32(retentionDays))})
		return e.explain(err, "logs:PutRetentionPolicy", e.logGroupARN())
	}
	var err error
	if group == nil {
		group = &logtypes.LogGroup{}
		err = setup.Do(sdk.Operation{Verb: sdk.VerbCreate, Kind: "log group", Name: e.logGroup()}, func() error {
			_, err := e.logs.CreateLogGroup(ctx, &cloudwatchlogs.CreateLogGroupInput{LogGroupName: new(e.logGroup()), Tags: map[string]string{creatorKey: creatorValue}})
			if unless(err, "ResourceAlreadyExistsException") != nil {
				return e.explain(err, "logs:CreateLogGroup", e.logGroupARN())
			}
			return retain()
		})
	} else if group.RetentionInDays == nil {
		err = setup.Do(sdk.Operation{Verb: sdk.VerbUpdate, Kind: "log group", Name: e.logGroup(), Note: "retention"}, retain)
	}
	if err != nil {
		return err
	}
	return e.encryptLogGroup(ctx, group, key, setup)
}

func (e *environment) encryptLogGroup(ctx context.Context, group *logtypes.LogGroup, key customerKey, setup sdk.Setup) error {
	if group == nil || !key.isSet() || key.is(group.KmsKeyId) {
		return nil
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbUpdate, Kind: "log group", Name: e.logGroup(), Note: "encrypt with " + key.Given}, func() error {
		_, err := e.logs.AssociateKmsKey(ctx, &cloudwatchlogs.AssociateKmsKeyInput{LogGroupName: new(e.logGroup()), KmsKeyId: new(key.resolved())})
		return e.explain(err, "logs:AssociateKmsKey", e.logGroupARN())
	})
}

func (e *environment) removeLogGroup(ctx context.Context, setup sdk.Setup) error {
	if group, err := e.findLogGroup(ctx); group == nil {
		return err
	}
	return setup.Do(sdk.Operation{Verb: sdk.VerbDelete, Kind: "log group", Name: e.logGroup()}, func() error {
		_, err := e.logs.DeleteLogGroup(ctx, &cloudwatchlogs.DeleteLogGroupInput{LogGroupName: new(e.logGroup())})
		return e.explain(unless(err, noResource), "logs:DeleteLogGroup", e.logGroupARN())
	})
}

// lastLogLines returns the end of what a build printed, or why that is unknown.
func (e *environment) lastLogLines(ctx context.Context, location *cbtypes.LogsLocation) string {
	if location == nil || location.GroupName == nil || location.StreamName == nil {
		return ""
	}
	var lines []string
	input := &cloudwatchlogs.GetLogEventsInput{LogGroupName: location.GroupName, LogStreamName: location.StreamName, StartFromHead: new(false), Limit: new(int32(500))}
	for range mostLogPages {
		page, err := e.logs.GetLogEvents(ctx, input)
		if hasCode(err, noResource) {
			break
		}
		if err != nil {
			return "Its log cannot be read: " + e.explain(err, "logs:GetLogEvents", e.logGroupARN()).Error()
		}
		lines = append(ownLines(page.Events), lines...)
		if len(lines) >= shownLogLines || page.NextBackwardToken == nil || aws.ToString(input.NextToken) == *page.NextBackwardToken {
			break
		}
		input.NextToken = page.NextBackwardToken
	}
	return strings.Join(lines[max(0, len(lines)-shownLogLines):], "\n")
}

var (
	isCodeBuildLine = regexp.MustCompile(`^(\[Container\] |\. Reason: |\s*$)`).MatchString
	scriptLines     = strings.Split(jobScript, "\n")
)

// ownLines drops what CodeBuild adds to a log, which quotes the script once more after a failure.
func ownLines(events []logtypes.OutputLogEvent) (lines []string) {
	for _, event := range events {
		for line := range strings.Lines(aws.ToString(event.Message)) {
			line = strings.TrimRight(line, "\r\n")
			if !isCodeBuildLine(line) && !slices.Contains(scriptLines, line) {
				lines = append(lines, line)
			}
		}
	}
	return lines
}
