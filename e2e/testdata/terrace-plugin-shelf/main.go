// Command terrace-plugin-shelf is a third party's source and engine, which the host has never heard of.
package main

import "github.com/terrace-iac/terrace/sdk"

func main() {
	sdk.Serve(sdk.Plugin{Name: "shelf", Version: "1.0.0", Source: source{}, Engine: engine{}})
}
