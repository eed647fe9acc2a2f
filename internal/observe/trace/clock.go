package trace

import (
	"sync"
	"time"
)

// origin ties Go's monotonic clock, which counts from the start of each process, to the host's.
var origin = sync.OnceValues(hostClock)

// Now reads a clock that the processes of a host share, in nanoseconds.
func Now() int64 {
	at, base := origin()
	return base + int64(time.Since(at))
}
