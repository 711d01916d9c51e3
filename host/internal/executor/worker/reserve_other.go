//go:build !linux

package worker

import "os"

// reserve sets disk space aside on Linux only.
func reserve(*os.File, int64) error { return nil }
