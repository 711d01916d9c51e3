//go:build !unix

package sdk

import "os"

func surviveTermination() {}

func keepFromChildren(int) {}

func exitWithGroup() { os.Exit(0) }
