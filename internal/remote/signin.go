package remote

import (
	pb "github.com/terrace-iac/terrace/proto/terrace/v1"
	"github.com/terrace-iac/terrace/sdk"
)

// impliedSignIn is what the protocol meant before a description had sign_in.
// A lock file can pin a plugin of that time, which must keep working.
var impliedSignIn = sdk.SignIn{
	RoleSetting:         "role_arn",
	RegionSetting:       "aws_region",
	AccountVariable:     "AWS_ACCOUNT_ID",
	RegionVariables:     []string{"AWS_REGION", "AWS_DEFAULT_REGION"},
	CredentialVariables: []string{"AWS_ACCESS_KEY_ID", "AWS_PROFILE", "AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_ROLE_ARN"},
	SecretVariables:     []string{"AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"},
}

func decodeSignIn(wire *pb.SignIn) sdk.SignIn {
	if wire == nil {
		return impliedSignIn
	}
	return sdk.SignIn{
		RoleSetting:         wire.GetRoleSetting(),
		RegionSetting:       wire.GetRegionSetting(),
		AccountVariable:     wire.GetAccountVariable(),
		RegionVariables:     wire.GetRegionVariables(),
		CredentialVariables: wire.GetCredentialVariables(),
		SecretVariables:     wire.GetSecretVariables(),
	}
}
