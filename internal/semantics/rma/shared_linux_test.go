package rma

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/mpjgo/mpj/hybdev"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/niodev"
	"github.com/mpjgo/mpj/xdev"
)

// onHost runs body on both ranks of two processes that share their regions.
func onHost(t *testing.T, size int, body func(c *Context) error) {
	t.Helper()
	run(t, hybdev.Over(niodev.Open), 2, func(m Member) error {
		w, err := Open(m, Part{Kind: Allocated, Type: byteType, Length: size})
		if err != nil {
			return err
		}
		if _, direct := w.Direct(1 - m.Rank); !direct {
			return errors.New("the processes share no memory")
		}
		defer w.Close()
		return errors.Join(body(w.NewContext()), m.Comm.Barrier())
	})
}

func replaceWord(c *Context) error {
	return c.Update(1, Place{Len: 8}, Op{Op: Replace}, xdev.Contiguous(make([]byte, 8)), xdev.Buffer{}, Blocking)
}

func TestDamagedLocksAreErrors(t *testing.T) {
	onHost(t, 8, func(c *Context) (err error) {
		if c.rank == 0 {
			c.regions[1].control.accumulating.Store(12345)
			c.regions[1].control.lock.Store(1 << 50)
			c.regions[0].control.lock.Store(uint64(hasQueue))
			for _, got := range []error{replaceWord(c), c.Lock(1, WindowLock, Shared), c.Lock(0, WindowLock, Exclusive)} {
				if !errors.Is(got, errDamaged) {
					err = errors.Join(err, fmt.Errorf("got %w", got))
				}
			}
		}
		return err
	})
}

// The locks are left as by a process that died holding them.
func TestWaitsForSharedLocksEndWithTheWindow(t *testing.T) {
	onHost(t, 8, func(c *Context) error {
		if c.rank == 1 {
			return nil
		}
		c.regions[1].control.accumulating.Store(accumulateHeld)
		c.regions[1].control.lock.Store(uint64(heldExclusively | 1))
		time.AfterFunc(5*wait.Patience, func() { c.endpoint.Revoke(c.context, nil) })
		locked := make(chan error)
		go func() { locked <- c.Lock(1, WindowLock, Shared) }()
		if a, b := replaceWord(c), <-locked; !errors.Is(a, xdev.ErrRevoked) || !errors.Is(b, xdev.ErrRevoked) {
			return fmt.Errorf("the update returned %w, and the lock %w", a, b)
		}
		return nil
	})
}

// Each write leaves its word as it was, so the timer that looks for plain stores cannot
// stand in for a lost wake-up.
func TestAWriteWakesOnlyItsWaiter(t *testing.T) {
	const waiters = 2000
	var ready [waiters]atomic.Bool
	var ended [waiters]chan error
	var looks atomic.Int64
	var parked sync.WaitGroup
	parked.Add(1)
	onHost(t, 8*waiters, func(c *Context) error {
		if c.rank == 1 {
			for i := range waiters {
				ended[i] = make(chan error, 1)
				go func() {
					ended[i] <- c.Await(8*i, 8, func() bool {
						if !c.own.waiters.holdsFirst(8 * i) {
							looks.Add(1)
						}
						return ready[i].Load()
					})
				}()
			}
			for n := 0; n < waiters; n, _ = c.endpoint.Waiter().Activity() {
				time.Sleep(time.Millisecond)
			}
			looks.Store(0)
			parked.Done()
			return nil
		}
		parked.Wait()
		for i := range waiters {
			ready[i].Store(true)
			if err := c.PutSmall(1, 8*i, make([]byte, 8)); err != nil {
				return err
			}
			select {
			case err := <-ended[i]:
				if err != nil {
					return err
				}
			case <-time.After(20 * time.Second):
				return fmt.Errorf("waiter %d was not woken", i)
			}
		}
		if n := looks.Load(); n > 2*waiters {
			return fmt.Errorf("%d writes made the waiters look %d times", waiters, n)
		}
		return nil
	})
}

// holdsFirst reports whether the watch that every write wakes is at an offset.
func (l *waiterList) holdsFirst(offset int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.firstUsed && l.first.offset == offset
}
