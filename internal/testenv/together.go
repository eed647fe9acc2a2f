package testenv

import (
	"sync"
	"testing"
)

// Together runs subtests that mostly wait, all at once. With t.Parallel, each would hold one of go test's few slots.
func Together(t *testing.T, tests map[string]func(*testing.T)) {
	var all sync.WaitGroup
	for name, test := range tests {
		all.Go(func() { t.Run(name, test) })
	}
	all.Wait()
}
