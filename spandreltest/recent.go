package spandreltest

import lru "github.com/hashicorp/golang-lru/v2"

// A recent is a map that forgets its least recently used entries.
type recent[K comparable, V any] = lru.Cache[K, V]

// newRecent calls evicted, which may be nil, for each entry that leaves the map.
func newRecent[K comparable, V any](size int, evicted func(K, V)) *recent[K, V] {
	cache, err := lru.NewWithEvict(size, evicted)
	if err != nil {
		panic(err) // sizes are positive constants
	}
	return cache
}
