package mpitest

import (
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"
)

// maxStacks is how many ranks' stacks a report shows.
const maxStacks = 16

// running knows which ranks have not returned, and the goroutine of each.
type running struct {
	mu         sync.Mutex     // guards both fields
	goroutines map[int]string // by rank: how its stack trace begins
	failure    error          // the first that a body returned
}

func (r *running) enter(rank int) (leave func()) {
	var trace [32]byte
	name, _, _ := strings.Cut(string(trace[:runtime.Stack(trace[:], false)]), "[")
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.goroutines == nil {
		r.goroutines = make(map[int]string)
	}
	r.goroutines[rank] = name
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.goroutines, rank)
	}
}

// note keeps the first failure, which may be why another rank waits outside MPI.
func (r *running) note(rank int, err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && r.failure == nil {
		r.failure = fmt.Errorf("rank %d failed before that: %w", rank, err)
	}
	return err
}

// report says where each rank that has not returned is.
func (r *running) report(after time.Duration) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	all := make([]byte, 64<<20)
	stacks := strings.Split(string(all[:runtime.Stack(all, true)]), "\n\n")
	ranks := slices.Sorted(maps.Keys(r.goroutines))
	var text strings.Builder
	fmt.Fprintf(&text, "mpitest: the job hangs: after %v, %d of its ranks have not returned", after.Round(time.Millisecond), len(ranks))
	for _, rank := range ranks[:min(len(ranks), maxStacks)] {
		fmt.Fprintf(&text, "\n\nrank %d: ", rank)
		if i := slices.IndexFunc(stacks, func(s string) bool { return strings.HasPrefix(s, r.goroutines[rank]) }); i >= 0 {
			text.WriteString(stacks[i])
		}
	}
	return errors.Join(errors.New(text.String()), r.failure)
}
