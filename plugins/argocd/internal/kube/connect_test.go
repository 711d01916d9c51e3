package kube

import (
	"context"
	"net"
	"net/url"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/expect"
)

func TestAClusterIsDialledUntilANewJobsNetworkWorks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failing := func(cause error, until time.Time) func(context.Context) error {
			return func(context.Context) error {
				if time.Now().After(until) {
					return nil
				}
				return &url.Error{Op: "Get", Err: &net.OpError{Op: "dial", Err: cause}}
			}
		}
		expect.OK(t, awaitNetwork(t.Context(), failing(os.ErrDeadlineExceeded, time.Now().Add(150*time.Second))))
		expect.OK(t, awaitNetwork(t.Context(), failing(syscall.EHOSTUNREACH, time.Now().Add(150*time.Second))))
		expect.Error(t, awaitNetwork(t.Context(), failing(os.ErrDeadlineExceeded, time.Now().Add(time.Hour))), "after 3m0s")
		expect.Error(t, awaitNetwork(t.Context(), failing(syscall.ECONNREFUSED, time.Now().Add(time.Second))), "refused")
	})
}
