package registry

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/dataflow/dataflow/engine"
)

const (
	// missLife is short, since a schema may reach one replica after its first record.
	missLife   = 5 * time.Second
	maxEntries = 10_000
)

// Cache holds what has been made of a registry's schemas. An id never changes its
// meaning, so a hit is kept for good. An outage is not remembered.
type Cache[T any] struct {
	flights singleflight.Group
	mu      sync.Mutex
	entries map[string]entry[T]
}

type entry[T any] struct {
	value   T
	err     error
	expires time.Time // of an error
}

// Get returns the value for a key. Workers that miss together share one load.
func (c *Cache[T]) Get(key string, now time.Time, load func() (T, error)) (T, error) {
	c.mu.Lock()
	known, ok := c.entries[key]
	c.mu.Unlock()
	if ok && (known.err == nil || now.Before(known.expires)) {
		return known.value, known.err
	}
	loaded, err, _ := c.flights.Do(key, func() (any, error) {
		value, err := load()
		if _, down := errors.AsType[*engine.UnavailableError](err); !down {
			c.put(key, entry[T]{value, err, now.Add(missLife)})
		}
		return value, err
	})
	value, _ := loaded.(T)
	return value, err
}

func (c *Cache[T]) put(key string, e entry[T]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.entries) >= maxEntries {
		// Misses go first, so that records with made-up ids cannot push schemas out.
		for key, old := range c.entries {
			if old.err != nil {
				delete(c.entries, key)
			}
		}
	}
	if c.entries == nil || len(c.entries) >= maxEntries {
		c.entries = map[string]entry[T]{}
	}
	c.entries[key] = e
}
