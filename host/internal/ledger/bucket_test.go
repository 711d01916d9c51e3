package ledger

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/terrace-iac/terrace/sdk"
)

// memory is a bucket that can fail on cue and that works under a fake clock,
// neither of which a plugin process can. The end-to-end tests use the real one.
type memory struct {
	mu      sync.Mutex
	objects map[string]stored
	writes  int
	// fault is asked before and after each write whether to fail it.
	fault func(write int, done bool) bool
}

type stored struct {
	content []byte
	version string
	written time.Time
}

var errOutage = errors.New("outage")

func newMemory() *memory {
	return &memory{objects: map[string]stored{}, fault: func(int, bool) bool { return false }}
}

func (m *memory) failWhen(fault func(write int, done bool) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writes, m.fault = 0, fault
}

func (m *memory) Get(_ context.Context, key string) (io.ReadCloser, sdk.Object, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	object, found := m.objects[key]
	if !found {
		return nil, sdk.Object{}, sdk.ErrNotFound
	}
	return io.NopCloser(bytes.NewReader(object.content)), sdk.Object{Key: key, Version: object.version, Size: int64(len(object.content))}, nil
}

func (m *memory) Stat(ctx context.Context, key string) (sdk.Object, error) {
	_, object, err := m.Get(ctx, key)
	return object, err
}

func (m *memory) Put(_ context.Context, key string, r io.Reader, when sdk.Condition) (sdk.Object, error) {
	content, _ := io.ReadAll(r)
	version := fmt.Sprintf("%x", sha256.Sum256(content))
	return sdk.Object{Key: key, Version: version}, m.write(key, when, func() { m.objects[key] = stored{content, version, time.Now()} })
}

func (m *memory) Delete(_ context.Context, key string, when sdk.Condition) error {
	return m.write(key, when, func() { delete(m.objects, key) })
}

func (m *memory) write(key string, when sdk.Condition, effect func()) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.writes++
	if m.fault(m.writes, false) {
		return errOutage
	}
	if object, found := m.objects[key]; when.Absent && found || when.Version != "" && when.Version != object.version {
		return sdk.ErrConflict
	}
	effect()
	if m.fault(m.writes, true) {
		return errOutage
	}
	return nil
}

// List returns pages of one object, to exercise paging.
func (m *memory) List(_ context.Context, prefix, cursor string) (sdk.Page, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range slices.Sorted(maps.Keys(m.objects)) {
		if strings.HasPrefix(key, prefix) && key > cursor {
			return sdk.Page{Objects: []sdk.Object{{Key: key, Version: m.objects[key].version, Modified: m.objects[key].written}}, Next: key}, nil
		}
	}
	return sdk.Page{}, nil
}
