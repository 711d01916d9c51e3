package pipelines

// azureRivals are what the azurerm backend and the Azure providers prefer to an OIDC token, or take beside it.
var azureRivals = []string{
	"ARM_CLIENT_ID", "ARM_CLIENT_ID_FILE_PATH", "ARM_CLIENT_SECRET", "ARM_CLIENT_SECRET_FILE_PATH",
	"ARM_CLIENT_CERTIFICATE", "ARM_CLIENT_CERTIFICATE_PATH", "ARM_CLIENT_CERTIFICATE_PASSWORD",
	"ARM_OIDC_TOKEN", "ARM_OIDC_TOKEN_FILE_PATH", "ARM_OIDC_REQUEST_URL", "ARM_OIDC_REQUEST_TOKEN",
	"ARM_USE_MSI", "ARM_USE_AKS_WORKLOAD_IDENTITY", "ARM_ACCESS_KEY", "ARM_SAS_TOKEN",
}

var azurePurpose = purpose{suffix: "_AZURE", audience: "api://AzureADTokenExchange"}

func (o *AzureOIDC) place() map[string]string {
	return map[string]string{"ARM_TENANT_ID": o.Tenant.Value, "ARM_SUBSCRIPTION_ID": o.Subscription.Value}
}

// azureVariables make the providers ask for a token each time that they sign in.
// They would keep one that is in a variable or a file, and GitHub's last only minutes.
func (b *broker) azureVariables(auth *Authentication) (map[string]string, error) {
	env := auth.Azure.place()
	env["ARM_CLIENT_ID"] = auth.identity(b.project.Apply).Value
	env["ARM_USE_OIDC"] = "true"
	// A provider would fall back on whoever is logged in on the runner.
	env["ARM_USE_CLI"] = "false"
	if token := b.access.Tokens.fixed(azurePurpose); token != "" {
		env["ARM_OIDC_TOKEN"] = token
		return env, nil
	}
	source, err := b.tokenSource(azurePurpose)
	env["ARM_OIDC_REQUEST_URL"] = source.url
	env["ARM_OIDC_REQUEST_TOKEN"] = source.bearer
	return env, err
}
