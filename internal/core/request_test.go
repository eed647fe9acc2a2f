package core

import (
	"bytes"
	"runtime"
	"testing"
)

// While one goroutine waits for a state's lock, another's Wait gives that state to the rank's next call.
func TestARequestNeverGetsAStateThatHasMovedOn(t *testing.T) {
	var pool requests
	state := pool.newState()
	r, got := pool.request(state, 0), make(chan Status)
	state.mu.Lock()
	go func() {
		status, _ := r.Wait()
		got <- status
	}()
	for stacks := make([]byte, 1<<16); !bytes.Contains(stacks[:runtime.Stack(stacks, true)], []byte("Mutex).Lock(")); {
		runtime.Gosched()
	}
	own, next := Status{Tag: 1}, Status{Tag: 2}
	r.state.Store(pool.result(own))
	state.status, state.reuse = next, pinned
	state.mu.Unlock()
	if status := <-got; status != own {
		t.Errorf("got %+v, want %+v", status, own)
	}
}
