package sdk_test

import (
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/terrace-iac/terrace/sdk"
	"github.com/terrace-iac/terrace/sdk/plugintest"
)

// tidyEngine applies until it is interrupted, and then cleans up.
type tidyEngine struct {
	sdk.Engine
	begun func()
}

func (e tidyEngine) Apply(ctx context.Context, _ sdk.Step, _ sdk.Plan, log io.Writer) (map[string]sdk.Output, error) {
	e.begun()
	<-ctx.Done()
	fmt.Fprint(log, "cleaned up")
	return nil, ctx.Err()
}

func TestAnInterruptedApplyIsAwaited(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	engine := plugintest.Connect(t, sdk.Plugin{Name: "tidy", Version: "1.0.0", Engine: tidyEngine{begun: interrupt}}).Engine
	var log strings.Builder
	_, err := engine.Apply(ctx, sdk.Step{}, sdk.Plan{}, &log)
	if err == nil || !strings.Contains(err.Error(), "interrupted") || log.String() != "cleaned up" {
		t.Errorf("got %v, with the log %q", err, &log)
	}
}
