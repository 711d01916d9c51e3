package sdk_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

// scriptedEngine does what each test tells it to.
type scriptedEngine struct {
	check func(context.Context) error
	plan  func(sdk.Step, io.Writer) sdk.Plan
	apply func(sdk.Plan) map[string]sdk.Output
}

func (e scriptedEngine) Check(ctx context.Context, _ sdk.Settings) error { return e.check(ctx) }

func (e scriptedEngine) Plan(_ context.Context, step sdk.Step, log io.Writer) (sdk.Plan, error) {
	return e.plan(step, log), nil
}

func (e scriptedEngine) Apply(_ context.Context, _ sdk.Step, plan sdk.Plan, _ io.Writer) (map[string]sdk.Output, error) {
	return e.apply(plan), nil
}

func connect(t *testing.T, engine scriptedEngine) sdk.Plugin {
	return plugintest.Connect(t, sdk.Plugin{Name: "scripted", Version: "1.0.0", Engine: engine})
}

func overTheWire(t *testing.T, err error) error {
	return connect(t, scriptedEngine{check: func(context.Context) error { return err }}).Engine.Check(t.Context(), nil)
}

func TestErrorsKeepTheirKindAndMessage(t *testing.T) {
	kinds := []error{sdk.ErrNotFound, sdk.ErrConflict, sdk.ErrDenied, sdk.ErrUnsupported, sdk.ErrTryAgain}
	for _, sent := range append(kinds, errors.New("plain"), context.DeadlineExceeded) {
		wrapped := fmt.Errorf("100%% of \"ü\"\nfailed: %w", sent)
		got := overTheWire(t, wrapped)
		if got.Error() != wrapped.Error() {
			t.Errorf("%q arrived as %q", wrapped, got)
		}
		for _, kind := range kinds {
			if errors.Is(got, kind) != errors.Is(sent, kind) {
				t.Errorf("errors.Is(%q, %q) changed on the way", got, kind)
			}
		}
	}
}

func TestOddMessagesArrive(t *testing.T) {
	got := overTheWire(t, fmt.Errorf("%w: \xff%s", sdk.ErrDenied, strings.Repeat("x", 20<<20)))
	if !errors.Is(got, sdk.ErrDenied) || !strings.HasPrefix(got.Error(), "denied: \uFFFDxxx") {
		t.Errorf("got %.80q", got)
	}
}

func TestProblemsArriveWhole(t *testing.T) {
	sent := sdk.Problems{{Path: []string{"a.b", "0"}, Message: "is wrong", Fix: "mend it"}, {Message: "and more"}}
	for _, err := range []error{sent, fmt.Errorf("open: %w", sent)} {
		got := overTheWire(t, err)
		if problems, _ := errors.AsType[sdk.Problems](got); !reflect.DeepEqual(problems, sent) || got.Error() != err.Error() {
			t.Errorf("%q arrived as %q with %+v", err, got, problems)
		}
	}
}

func TestCancellationReachesThePlugin(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan struct{})
	err := connect(t, scriptedEngine{check: func(ctx context.Context) error {
		cancel()
		<-ctx.Done()
		close(ended)
		return nil
	}}).Engine.Check(ctx, nil)
	<-ended
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAKindThatIsNotServedIsUnsupported(t *testing.T) {
	if _, err := connect(t, scriptedEngine{}).Backend.Describe(t.Context()); !errors.Is(err, sdk.ErrUnsupported) {
		t.Errorf("got %v", err)
	}
}

func TestLargePlansAndLogsPassWhole(t *testing.T) {
	large := bytes.Repeat([]byte("\xff\x00binary"), 1<<20)
	step := sdk.Step{Prefix: "dev", Name: "apps", Dir: "/w\xff", Modules: map[string]string{"m": "/w/m"}, Settings: []byte(`{"a":1}`), Destroy: true}
	plan := sdk.Plan{Private: large, Changes: []sdk.Change{{Address: "a", Action: "odd", Before: large, After: []byte("1"), Sensitive: true}}}
	outputs := map[string]sdk.Output{"m__large": {Value: large, Sensitive: true}}
	engine := connect(t, scriptedEngine{
		plan: func(got sdk.Step, log io.Writer) sdk.Plan {
			if !reflect.DeepEqual(got, step) {
				t.Errorf("the step arrived as %+v", got)
			}
			var writers sync.WaitGroup
			for range 2 {
				writers.Go(func() { _, _ = log.Write(large) })
			}
			writers.Wait()
			return plan
		},
		apply: func(got sdk.Plan) map[string]sdk.Output {
			if !reflect.DeepEqual(got, plan) {
				t.Error("the plan changed on its way to Apply")
			}
			return outputs
		},
	}).Engine

	var log bytes.Buffer
	planned, err := engine.Plan(t.Context(), step, &log)
	if err != nil || !bytes.Equal(log.Bytes(), bytes.Repeat(large, 2)) {
		t.Fatalf("Plan logged %d bytes: %v", log.Len(), err)
	}
	if applied, err := engine.Apply(t.Context(), step, planned, &log); err != nil || !reflect.DeepEqual(applied, outputs) {
		t.Errorf("the outputs changed on their way: %v", err)
	}
}

type recorder chan sdk.Notification

func (r recorder) Open(context.Context, sdk.Settings) (sdk.Receiver, error) { return r, nil }

func (r recorder) Notify(_ context.Context, notification sdk.Notification) error {
	r <- notification
	return nil
}

// The fields are filled by reflection, so a new one that the adapters forget fails here.
func TestEveryFieldOfANotificationArrives(t *testing.T) {
	sent := sdk.Notification{Time: time.Unix(1700000000, 5).UTC()}
	for field, value := range reflect.ValueOf(&sent).Elem().Fields() {
		if value.Kind() == reflect.String {
			value.SetString(field.Name)
		}
	}
	got := make(recorder, 1)
	receiver, err := plugintest.Connect(t, sdk.Plugin{Name: "recorder", Version: "1.0.0", Notifier: got}).Notifier.Open(t.Context(), nil)
	if err == nil {
		err = receiver.Notify(t.Context(), sent)
	}
	if err != nil {
		t.Fatal(err)
	}
	if arrived := <-got; arrived != sent {
		t.Errorf("%+v arrived as %+v", sent, arrived)
	}
}
