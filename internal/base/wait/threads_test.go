package wait

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"
)

func TestThreadsAreLentWhileAGoroutineHoldsUpAWaiter(t *testing.T) {
	usual := runtime.GOMAXPROCS(0)
	defer func() {
		KeepThreads(usual, 0)
		Enroll(-1)
	}()
	KeepThreads(1, 2)
	Enroll(1)
	var stop atomic.Bool
	go func() {
		for !stop.Load() {
			continue
		}
	}()
	await := func(want int, meanwhile func()) {
		for start := Now(); runtime.GOMAXPROCS(0) != want; meanwhile() {
			if Now()-start > time.Minute {
				t.Fatalf("the process never gets %d threads", want)
			}
		}
	}
	await(2, Yield)
	stop.Store(true)
	await(1, func() { time.Sleep(time.Millisecond) })

	runtime.GOMAXPROCS(3)
	if lendThreads(); runtime.GOMAXPROCS(0) != 3 {
		t.Error("the program's own setting has changed")
	}
}

func TestWaiterMakesWayOnceForAGoroutineThatStays(t *testing.T) {
	var w Waiter
	stop := make(chan struct{})
	defer close(stop)
	w.goroutines.Store(int64(runtime.NumGoroutine()))
	for range 10 { // more than may be ending, from other tests
		go func() { <-stop }()
	}
	if !w.makeWayForNewcomers() {
		t.Error("it does not make way")
	}
	for range 10 {
		if !w.makeWayForNewcomers() {
			return
		}
	}
	t.Error("it makes way every time")
}
