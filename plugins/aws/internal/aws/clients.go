package aws

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/cloudwatchlogs"
	"github.com/aws/aws-sdk-go-v2/service/codebuild"
	"github.com/aws/aws-sdk-go-v2/service/codepipeline"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/ecr"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/iam"
	"github.com/aws/aws-sdk-go-v2/service/kms"
	"github.com/aws/aws-sdk-go-v2/service/organizations"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/scheduler"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/middleware"

	"github.com/terrace-iac/terrace/sdk"
)

type clients struct {
	credentials aws.CredentialsProvider
	// otherStore is set if the bucket is on an S3 server of another maker.
	otherStore bool

	codebuild     *codebuild.Client
	codepipeline  *codepipeline.Client
	dynamodb      *dynamodb.Client
	ecr           *ecr.Client
	eks           *eks.Client
	iam           *iam.Client
	kms           *kms.Client
	logs          *cloudwatchlogs.Client
	organizations *organizations.Client
	s3            *s3.Client
	scheduler     *scheduler.Client
	secrets       *secretsmanager.Client
	ssm           *ssm.Client
	sts           *sts.Client
}

func newClients(cfg aws.Config) clients {
	otherStore := isOtherStore(os.Getenv("AWS_ENDPOINT_URL_S3"))
	return clients{
		otherStore:    otherStore,
		credentials:   cfg.Credentials,
		codebuild:     codebuild.NewFromConfig(cfg),
		codepipeline:  codepipeline.NewFromConfig(cfg),
		dynamodb:      dynamodb.NewFromConfig(cfg),
		ecr:           ecr.NewFromConfig(cfg),
		eks:           eks.NewFromConfig(cfg),
		iam:           iam.NewFromConfig(cfg),
		kms:           kms.NewFromConfig(cfg),
		logs:          cloudwatchlogs.NewFromConfig(cfg),
		organizations: organizations.NewFromConfig(cfg),
		scheduler:     scheduler.NewFromConfig(cfg),
		secrets:       secretsmanager.NewFromConfig(cfg),
		ssm:           ssm.NewFromConfig(cfg),
		sts:           sts.NewFromConfig(cfg),
		s3: s3.NewFromConfig(cfg, func(o *s3.Options) {
			o.UsePathStyle = otherStore || hasNoSubdomains(aws.ToString(o.BaseEndpoint))
			o.DisableLogOutputChecksumValidationSkipped = true
		}),
	}
}

// isOtherStore is false for an endpoint of AWS itself, such as one in a VPC.
func isOtherStore(endpoint string) bool {
	parsed, err := url.Parse(endpoint)
	return endpoint != "" && err == nil && !strings.Contains(parsed.Hostname(), ".amazonaws.")
}

func hasNoSubdomains(endpoint string) bool {
	parsed, err := url.Parse(endpoint)
	return err == nil && (parsed.Hostname() == "localhost" || net.ParseIP(parsed.Hostname()) != nil)
}

// loadConfig reads the SDK's variables and files. An empty region means theirs.
func loadConfig(ctx context.Context, region string, options ...func(*config.LoadOptions) error) (aws.Config, error) {
	cfg, err := config.LoadDefaultConfig(ctx, append(options,
		config.WithRegion(region),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(trustHostRoots)))...)
	if err != nil {
		return cfg, fmt.Errorf("read the AWS configuration: %w", err)
	}
	if cfg.Region == "" {
		return cfg, errNoRegion
	}
	attempts := cmp.Or(cfg.RetryMaxAttempts, endlessAttempts)
	cfg.Retryer = func() aws.Retryer { return newRetryer(attempts) }
	cfg.APIOptions = append(cfg.APIOptions, addWait, onAttempt("Heartbeat", sdk.Heartbeat))
	return cfg, nil
}

// trustHostRoots takes over the config's CA certificates, since the SDK builds its own transport.
func trustHostRoots(transport *http.Transport) {
	if shared, ok := http.DefaultTransport.(*http.Transport); ok && shared.TLSClientConfig != nil && shared.TLSClientConfig.RootCAs != nil {
		transport.TLSClientConfig.RootCAs = shared.TLSClientConfig.RootCAs.Clone()
	}
}

// onAttempt calls do whenever a request is about to be sent, repeats included.
func onAttempt(name string, do func(context.Context)) func(*middleware.Stack) error {
	return func(stack *middleware.Stack) error {
		return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc(name,
			func(ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler) (middleware.DeserializeOutput, middleware.Metadata, error) {
				do(ctx)
				return next.HandleDeserialize(ctx, in)
			}), middleware.After)
	}
}
