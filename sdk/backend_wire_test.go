package sdk_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

// backendCall is a method by its name, with its arguments but the context and the Setup.
type backendCall struct {
	name     string
	args     []any
	result   any
	required bool
}

var backendCalls = []backendCall{
	{name: "Describe", result: filled[sdk.BackendDescription](), required: true},
	{name: "Identity", result: filled[sdk.Identity](), required: true},
	{name: "Prepare", required: true},
	{name: "PrepareJobs"},
	{name: "StartJob", args: []any{filled[sdk.JobID](), filled[sdk.Job]()}},
	{name: "StartJob", args: []any{sdk.JobID{}, sdk.Job{}}},
	{name: "JobStatus", args: []any{filled[sdk.JobID]()}, result: filled[sdk.JobStatus]()},
	{name: "EndJob", args: []any{filled[sdk.JobID]()}},
	{name: "Secret", args: []any{"name"}, result: "\xff"},
	{name: "SetSecret", args: []any{"name", "\xff"}},
	{name: "DeleteSecret", args: []any{"name"}},
	{name: "SetAgent", args: []any{filled[sdk.AgentSpec]()}},
	{name: "StartAgent", args: []any{"run", []string{"a", "b"}}, result: "url"},
	{name: "Rival", result: "rival"},
	{name: "CheckCron", args: []any{"0 3 * * ? *"}},
	{name: "SetServiceAccount", args: []any{filled[sdk.ServiceAccountSpec]()}, result: filled[sdk.Credentials]()},
	{name: "SetServiceAccount", args: []any{sdk.ServiceAccountSpec{Rotate: true}}, result: filled[sdk.Credentials]()},
	{name: "Remove", args: []any{filled[sdk.Removal]()}},
	{name: "Remove", args: []any{sdk.Removal{ServiceAccount: true}}},
	{name: "Encrypt", args: []any{filled[map[string]string]()}},
	{name: "StopEncrypting", args: []any{filled[map[string]string]()}},
	{name: "Cluster", args: []any{"name"}, result: filled[sdk.ClusterAccess]()},
	{name: "AssumeRole", args: []any{filled[sdk.RoleRequest]()}, result: sdk.Credentials{Env: map[string]string{"lasting": "\xff"}}},
}

// send makes the call over gRPC, and says whether it took the Setup.
func (c backendCall) send(t *testing.T, served sdk.Backend, setup sdk.Setup) (result any, tookSetup bool, err error) {
	backend := plugintest.Connect(t, sdk.Plugin{Name: "able", Version: "1.0.0", Backend: served}).Backend
	environment, err := backend.Open(t.Context(), sdk.BackendConfig{})
	if err != nil {
		t.Fatal(err)
	}
	method := reflect.ValueOf(backend).MethodByName(c.name)
	if !method.IsValid() {
		method = reflect.ValueOf(environment).MethodByName(c.name)
	}
	in := []reflect.Value{reflect.ValueOf(t.Context())}
	for _, arg := range c.args {
		in = append(in, reflect.ValueOf(arg))
	}
	tookSetup = method.Type().NumIn() > len(in)
	if tookSetup {
		in = append(in, reflect.ValueOf(setup))
	}
	out := method.Call(in)
	if len(out) == 2 {
		result = out[0].Interface()
	}
	err, _ = out[len(out)-1].Interface().(error)
	return result, tookSetup, err
}

func TestBackendCallsArriveWhole(t *testing.T) {
	for _, call := range backendCalls {
		for _, dryRun := range []bool{false, true} {
			heard := make(chan []any, 1)
			result, tookSetup, err := call.send(t, able{hear: func(call ...any) error {
				heard <- call
				return nil
			}}, sdk.Setup{DryRun: dryRun})
			if err != nil {
				t.Fatalf("%s: %v", call.name, err)
			}
			want := append([]any{call.name}, call.args...)
			if tookSetup {
				want = append(want, dryRun)
			}
			if diff := cmp.Diff(want, <-heard) + cmp.Diff(call.result, result); diff != "" {
				t.Errorf("%s (-want +got):\n%s", call.name, diff)
			}
		}
	}
}

func TestBackendErrorsArriveAfterTheOperations(t *testing.T) {
	failure := fmt.Errorf("the quota is used up: %w", sdk.ErrTryAgain)
	for _, call := range backendCalls {
		var reported []sdk.Operation
		setup := sdk.Setup{Report: func(operation sdk.Operation) { reported = append(reported, operation) }}
		result, tookSetup, err := call.send(t, able{hear: func(...any) error { return failure }}, setup)
		if !errors.Is(err, sdk.ErrTryAgain) || err.Error() != failure.Error() {
			t.Errorf("%s gave %v", call.name, err)
		}
		if tookSetup && !slices.Equal(reported, []sdk.Operation{filled[sdk.Operation]()}) {
			t.Errorf("%s reported %v", call.name, reported)
		}
		if call.name == "SetServiceAccount" && !cmp.Equal(result, call.result) {
			t.Errorf("a key that was made before the failure arrived as %v", result)
		}
	}
}

func TestAnOperationArrivesWhileTheCallRuns(t *testing.T) {
	reported := make(chan sdk.Operation)
	_, _, err := backendCall{name: "Prepare"}.send(t, able{hear: func(...any) error {
		<-reported
		return nil
	}}, sdk.Setup{Report: func(operation sdk.Operation) { reported <- operation }})
	if err != nil {
		t.Error(err)
	}
}

// plain is a backend with no capability.
type plain struct{ sdk.Backend }

func (plain) Open(context.Context, sdk.BackendConfig) (sdk.Environment, error) {
	return struct{ sdk.Environment }{}, nil
}

func TestAMissingCapabilityIsUnsupported(t *testing.T) {
	for _, call := range backendCalls {
		if call.required {
			continue
		}
		if _, _, err := call.send(t, plain{}, sdk.Setup{}); !errors.Is(err, sdk.ErrUnsupported) {
			t.Errorf("%s gave %v", call.name, err)
		}
	}
}
