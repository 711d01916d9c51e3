// Package memo remembers the results of slow calls.
package memo

import "sync"

// Map is a cache whose zero value is ready. It is safe for concurrent use.
type Map[K comparable, V any] struct {
	mu    sync.Mutex
	cells map[K]*cell[V]
}

type cell[V any] struct {
	mu    sync.Mutex
	known bool
	value V
}

// Get returns the value for a key. Of concurrent callers, one loads it and the
// others wait. An error is not remembered.
func (m *Map[K, V]) Get(key K, load func() (V, error)) (V, error) {
	c := m.cell(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.known {
		value, err := load()
		if err != nil {
			return value, err
		}
		c.value, c.known = value, true
	}
	return c.value, nil
}

// Has says whether Get would return without loading.
func (m *Map[K, V]) Has(key K) bool {
	c := m.cell(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.known
}

// Set replaces the value for a key.
func (m *Map[K, V]) Set(key K, value V) {
	c := m.cell(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.value, c.known = value, true
}

func (m *Map[K, V]) cell(key K) *cell[V] {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.cells == nil {
		m.cells = map[K]*cell[V]{}
	}
	if m.cells[key] == nil {
		m.cells[key] = &cell[V]{}
	}
	return m.cells[key]
}

// Forget makes the next Get load the key again.
func (m *Map[K, V]) Forget(key K) {
	c := m.cell(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.known = false
}
