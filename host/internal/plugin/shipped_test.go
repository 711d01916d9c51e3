package plugin

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/terrace-iac/terrace/internal/testing/expect"
	"github.com/terrace-iac/terrace/internal/testing/gittest"
	"github.com/terrace-iac/terrace/internal/testing/testkit"
	"github.com/terrace-iac/terrace/sdk"
)

func shipped(t *testing.T, pkg string) Options {
	return Options{Dirs: []string{filepath.Dir(testkit.Build(t, pkg))}, Timeout: shortTimeout}
}

func TestLocalConditionsHoldAcrossProcesses(t *testing.T) {
	options, home := shipped(t, "./plugins/local/cmd/terrace-plugin-local"), t.TempDir()
	options.Timeout = 0
	var environments []sdk.Environment
	for range 4 {
		backend, err := newHost(t, options).Backend(t.Context(), "local")
		expect.OK(t, err)
		environment, err := backend.Open(t.Context(), sdk.BackendConfig{Prefix: "dev", Home: home})
		expect.OK(t, err)
		environments = append(environments, environment)
	}
	when := sdk.Condition{Absent: true}
	for round := range 30 {
		winners := make(chan sdk.Object, len(environments))
		var race sync.WaitGroup
		for i, environment := range environments {
			race.Go(func() {
				if object, err := environment.Put(t.Context(), "lease", strings.NewReader(fmt.Sprint(round, i)), when); err == nil {
					winners <- object
				} else if !errors.Is(err, sdk.ErrConflict) {
					t.Error(err)
				}
			})
		}
		race.Wait()
		if len(winners) != 1 {
			t.Fatalf("round %d had %d winners", round, len(winners))
		}
		when = sdk.Condition{Version: (<-winners).Version}
	}
}

// Two processes share a cache: one fetches for longer than the timeout, and the other waits for it.
func TestASlowFetchGoesOnAndAStalledOneEnds(t *testing.T) {
	options, repo := shipped(t, "./plugins/sources/git/cmd/terrace-plugin-git"), gittest.New(t)
	repo.Write(map[string]string{"main.tf": "# module"})
	repo.Release("v1.0.0")
	var fetches atomic.Int32
	var stalled atomic.Bool
	url := repo.Serve(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		whole := httptest.NewRecorder()
		repo.Handler().ServeHTTP(whole, request)
		pause := time.Duration(0)
		if request.Method == http.MethodPost {
			fetches.Add(1)
			pause = shortTimeout / 10
		}
		for piece := range slices.Chunk(whole.Body.Bytes(), whole.Body.Len()/20+1) {
			_, _ = w.Write(piece)
			w.(http.Flusher).Flush()
			if stalled.Load() {
				<-request.Context().Done()
				return
			}
			time.Sleep(pause)
		}
	}))
	versions := func(cache string) ([]string, error) {
		source, err := newHost(t, options).Source(t.Context(), url)
		if err != nil {
			return nil, err
		}
		repository, err := source.Open(t.Context(), sdk.SourceConfig{URL: url, CacheDir: cache})
		if err != nil {
			return nil, err
		}
		return repository.Versions(t.Context())
	}

	cache := t.TempDir()
	var runs sync.WaitGroup
	for range 2 {
		runs.Go(func() {
			if got, err := versions(cache); err != nil || !slices.Equal(got, []string{"v1.0.0"}) {
				t.Errorf("Versions = %q, %v", got, err)
			}
		})
	}
	runs.Wait()
	if fetches.Load() != 1 {
		t.Errorf("the pack was fetched %d times", fetches.Load())
	}
	stalled.Store(true)
	_, err := versions(cache)
	wantMessage(t, err, "plugin git", "hung in Versions")
}
