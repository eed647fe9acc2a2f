// Package race tells the race detector what it cannot see for itself, and keeps from it what would mislead it.
package race

import "sync/atomic"

var order atomic.Int32

// Order makes what the caller did happen before whatever follows a later Order.
// Data that goes through raw system calls or C needs it on both sides, or ranks
// that run in one OS process over a network device would seem unsynchronized.
func Order() {
	if Enabled {
		order.Add(1)
	}
}
