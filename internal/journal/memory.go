package journal

import (
	"context"
	"maps"
	"sync"
)

// Memory is a Store that lasts as long as the process, for the demo and tests.
type Memory struct {
	mu      sync.Mutex
	records map[string][]byte
}

// NewMemory returns an empty Store.
func NewMemory() *Memory { return &Memory{records: map[string][]byte{}} }

// Read implements [Store].
func (m *Memory) Read(_ context.Context, name string) ([]byte, string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.records[name], m.version(name), nil
}

// Write implements [Store].
func (m *Memory) Write(_ context.Context, name string, data []byte, version string) (string, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.version(name) != version {
		return "", ErrConflict
	}
	m.records[name] = data
	return m.version(name), nil
}

// Records returns every record by name.
func (m *Memory) Records() map[string][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	return maps.Clone(m.records)
}

// Delete removes a record.
func (m *Memory) Delete(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.records, name)
}

func (m *Memory) version(name string) string {
	if data, ok := m.records[name]; ok {
		return digest(data)
	}
	return ""
}
