// Command terrace-plugin-local is the backend that keeps environments in a folder.
package main

import (
	"github.com/terrace-iac/terrace/plugins/local/internal/local"
	"github.com/terrace-iac/terrace/sdk"
)

func main() { sdk.Serve(local.Plugin) }
