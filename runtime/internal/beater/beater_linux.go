package beater

import (
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/mpjgo/mpj/internal/transport/liveness"
)

// Between these two calls the runtime takes a goroutine to be in one long system
// call. It keeps its thread, and neither the scheduler nor the collector stops it.
// The runtime promises to keep both names (go.dev/issue/67401).
//
//go:linkname entersyscallblock runtime.entersyscallblock
func entersyscallblock()

//go:linkname exitsyscall runtime.exitsyscall
func exitsyscall()

// A Beater writes one byte to some sockets in each liveness.Period. It does so however busy
// the process's goroutines are, and stops only when the process stops or dies.
type Beater struct {
	beat   byte
	period unix.Timespec

	mu      sync.Mutex     // guards running, sockets, and the stores to first and wakeups
	sockets int            // added and not hung up
	wakeups uint32         // the futex that the thread sleeps on
	running bool           // the thread exists
	first   unsafe.Pointer // *target; the list only grows while the thread exists
}

// A target is a descriptor of the Beater's own, so that its number cannot pass to another file.
type target struct {
	fd      int
	removed uint32 // set to 1 to have the thread close fd
	closed  bool   // only the thread uses this
	next    *target
}

// New returns a Beater that sends beat. With a timeout of zero it sends nothing.
func New(beat byte, timeout time.Duration) *Beater {
	b := &Beater{beat: beat}
	if timeout > 0 {
		b.period = unix.NsecToTimespec(int64(liveness.Period(timeout)))
	}
	return b
}

// Add starts the beats on a socket. Calling hangUp ends them, and shuts the connection down.
func (b *Beater) Add(socket syscall.RawConn) (hangUp func(), err error) {
	if b.period.Nano() == 0 {
		return func() {}, nil
	}
	t := new(target)
	if controlErr := socket.Control(func(fd uintptr) { t.fd, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) }); controlErr != nil {
		return nil, controlErr
	}
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sockets++
	t.next = (*target)(b.first)
	atomic.StorePointer(&b.first, unsafe.Pointer(t))
	if !b.running {
		b.running = true
		started := make(chan struct{})
		go b.run(started)
		<-started // later it might wait behind the program's goroutines
	}
	return sync.OnceFunc(func() {
		_ = unix.Shutdown(t.fd, unix.SHUT_RDWR) // the peer may have hung up first
		atomic.StoreUint32(&t.removed, 1)
		b.release()
	}), nil
}

// The operations of futex(2), within one process.
const futexWait, futexWake = 128, 129

// release wakes the thread when its last socket has gone. Otherwise a service that
// runs job after job would have a thread and a descriptor for each job of the last period.
func (b *Beater) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sockets--; b.sockets == 0 {
		atomic.AddUint32(&b.wakeups, 1)
		_, _, _ = syscall.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&b.wakeups)), futexWake, 1, 0, 0, 0)
	}
}

func (b *Beater) run(started chan<- struct{}) {
	close(started)
	for running := true; running; {
		seen := b.leaveScheduler()
		b.mu.Lock()
		if running = b.first != seen; !running {
			b.running, b.first = false, nil
		}
		b.mu.Unlock()
	}
}

//go:nosplit
//go:norace
func (b *Beater) leaveScheduler() unsafe.Pointer {
	entersyscallblock()
	seen := b.beatUntilIdle()
	exitsyscall()
	return seen
}

// beatUntilIdle returns the head of the list once all in that list are closed.
// It runs outside the scheduler, so it must not grow its stack, allocate, store a
// pointer in the heap or call the race detector, as sync/atomic would.
//
//go:nosplit
//go:norace
//go:nocheckptr
//go:noinline
func (b *Beater) beatUntilIdle() unsafe.Pointer {
	for {
		wakeups, first, idle := b.wakeups, b.first, true
		for t := (*target)(first); t != nil; t = t.next {
			switch {
			case t.closed:
			case t.removed != 0:
				t.closed = true
				_, _, _ = syscall.RawSyscall6(unix.SYS_CLOSE, uintptr(t.fd), 0, 0, 0, 0, 0)
			default: // a full socket has bytes on their way already, and a broken one is its reader's to report
				idle = false
				_, _, _ = syscall.RawSyscall6(unix.SYS_SENDTO, uintptr(t.fd), uintptr(unsafe.Pointer(&b.beat)), 1, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL, 0, 0)
			}
		}
		if idle {
			return first
		}
		// A signal only brings the next beat forward.
		_, _, _ = syscall.RawSyscall6(unix.SYS_FUTEX, uintptr(unsafe.Pointer(&b.wakeups)), futexWait, uintptr(wakeups), uintptr(unsafe.Pointer(&b.period)), 0, 0)
	}
}

// Unread reports whether bytes wait in a socket. They show that the peer lives,
// even while the goroutine that reads them gets no turn.
func Unread(socket syscall.RawConn) (unread bool) {
	_ = socket.Control(func(fd uintptr) { // a closed socket holds nothing
		n, _ := unix.IoctlGetInt(int(fd), unix.SIOCINQ)
		unread = n != 0
	})
	return unread
}
