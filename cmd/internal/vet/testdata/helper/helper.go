// Package helper is called by ranks in another package.
package helper

import (
	"sync"

	"github.com/mpjgo/mpj/mpi"
)

var (
	Level int
	calls int
	mu    sync.Mutex
	cache = map[int]int{}
)

func Count() { count() }
func count() { calls++ }

func Cached(n int) int {
	mu.Lock()
	defer mu.Unlock()
	cache[n] = n * n
	return cache[n]
}

func Fill[T any](s []T, v T) { s[0] = v }

func Scale[S ~[]E, E ~float64](s S, by E) {
	for i := range s {
		s[i] *= by
	}
}

type Counter struct{ n int }

func (c *Counter) Add()     { c.n++ }
func (c Counter) Next() int { c.n++; return c.n }

func Launch(name string, body func(*mpi.Comm) error) {
	mpi.Main(func(world *mpi.Comm) error {
		world.SetName(name)
		return body(world)
	})
}

func Body(*mpi.Comm) error { calls = 0; return nil }
