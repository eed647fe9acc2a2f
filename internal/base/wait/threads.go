package wait

import (
	"runtime"
	"sync"
	"time"
)

// A process on a crowded host keeps few threads, since waking one makes a small collective three times as slow.
// But a goroutine that computes then keeps the others waiting until Go preempts it. So a waiter
// that has lost its thread for that long lends the process more, for a while.

const (
	preemption = 9 * time.Millisecond
	// A loan is twice as long as the last one if that has only just ended.
	shortLoan, longLoan = 100 * time.Millisecond, 3200 * time.Millisecond
)

var threads struct {
	sync.Mutex
	fewest, most int // 0 without KeepThreads
	set          int // the last value given to GOMAXPROCS
	loan, ended  time.Duration
}

// KeepThreads sets GOMAXPROCS to fewest, and lets it rise to most while goroutines hold up ranks.
func KeepThreads(fewest, most int) {
	threads.Lock()
	defer threads.Unlock()
	threads.fewest, threads.most, threads.set = fewest, most, runtime.GOMAXPROCS(0)
	setThreadsLocked(fewest)
}

// setThreadsLocked leaves alone a value that the program has set.
func setThreadsLocked(n int) {
	if runtime.GOMAXPROCS(0) != threads.set {
		threads.most = 0
	} else if n != threads.set {
		runtime.GOMAXPROCS(n)
		procs.Store(int64(n))
		threads.set = n
	}
}

func lendThreads() {
	threads.Lock()
	defer threads.Unlock()
	if threads.set >= threads.most {
		return
	}
	if threads.set == threads.fewest {
		if Now()-threads.ended > shortLoan {
			threads.loan = 0
		}
		threads.loan = min(longLoan, max(shortLoan, 2*threads.loan))
		time.AfterFunc(threads.loan, takeThreadsBack)
	}
	setThreadsLocked(min(threads.most, 2*threads.set))
}

func takeThreadsBack() {
	threads.Lock()
	defer threads.Unlock()
	threads.ended = Now()
	setThreadsLocked(threads.fewest)
}
