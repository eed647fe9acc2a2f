// Package spin has the lock and the store of the data path.
//
// A small message takes about as long as ten atomic read-modify-writes. sync.Mutex
// has two, and every store of sync/atomic is one. Where the processor keeps stores in
// order, a Mutex here has one, and Release none. Elsewhere, and under the race
// detector, they are the standard library's.
package spin
