package argocd

import (
	"slices"
	"strings"
	"time"

	"github.com/terrace-iac/terrace/plugins/argocd/internal/application"
)

// specialCase is how a module differs from the others.
type specialCase struct {
	// spared is the reason why the module is never removed.
	spared string
	// isArgoCD marks the module that installs the controller. Its Application
	// is deleted without its objects, since that controller is one of them.
	isArgoCD bool
	// entrances are the kinds that are deleted all the same.
	entrances []string
	// firstValues are laid over the module's values for the first install.
	firstValues string
	// farewellArg is given to the module's Deployment before a destroy starts.
	farewellArg string
	// linger is how long the module runs on in a destroy, after the waves above it are gone.
	linger time.Duration
}

const keepsCloudResources = "cloud resources that are still being deleted need it"

// cares are by the name of a module's folder or chart.
var cares = map[string]specialCase{
	"argocd": {
		isArgoCD: true,
		// Their load balancers would outlive the cluster.
		entrances: []string{"Ingress", "HTTPRoute", "GRPCRoute"},
		// What is turned off needs modules that Argo CD has yet to install.
		// The chart's last hook logs in as admin.
		firstValues: `
argocd-apps: {enabled: false}
argocd:
  server: {ingress: {enabled: false}, httproute: {enabled: false}, grpcroute: {enabled: false}}
  configs: {cm: {admin.enabled: "true"}}
`,
	},
	"crossplane-core":   {spared: keepsCloudResources},
	"crossplane-aws":    {spared: keepsCloudResources},
	"crossplane-google": {spared: keepsCloudResources},
	"aws-storageclass":  {spared: "volumes that are still being deleted need it"},
	// It deletes DNS records only under this policy, and looks once a minute.
	"external-dns": {farewellArg: "--policy=sync", linger: 70 * time.Second},
}

func careOf(app *application.Application) specialCase { return cares[app.Type()] }

// sparedNamespace tells a namespace that is never deleted. home is Argo CD's.
func sparedNamespace(name, home string) bool {
	return slices.Contains([]string{home, "default"}, name) || strings.HasPrefix(name, "kube-")
}
