// Command terrace-plugin-gcloud is the backend for Google Cloud.
package main

import (
	"github.com/terrace-iac/terrace/plugins/gcloud/internal/gcloud"
	"github.com/terrace-iac/terrace/sdk"
)

func main() { sdk.Serve(gcloud.Plugin) }
