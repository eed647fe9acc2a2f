// Package wait declares xdev.Signal. The released API has that as an alias of a type at
// this path, so the declaration stays here. All else is in internal/base/wait.
package wait

import base "github.com/mpjgo/mpj/internal/base/wait"

// A Signal wakes the goroutines parked on it. Its zero value is ready for use.
type Signal base.Signal

// Notify wakes every goroutine parked on s, oldest first.
func (s *Signal) Notify() { (*base.Signal)(s).Notify() }
