package core

import (
	"testing"

	"github.com/mpjgo/mpj/xdev"
)

// While one goroutine waits for the lock, another's Wait gives the record to the rank's next call.
func TestARequestNeverGetsARecordThatHasMovedOn(t *testing.T) {
	alone(t, func(c *Comm) {
		first := c.Irecv(wordType, nil, 0, 1)
		stale := first.load()
		c.Isend(wordType, nil, 0, 1)
		c.Isend(wordType, nil, 0, 2)
		want, _ := first.Wait()
		if next := c.Irecv(wordType, nil, 0, 2); next.load() != stale {
			t.Fatal("the record is not reused")
		}
		c.endpoint.Lock()
		first.finishLocked(stale)
		c.endpoint.Unlock()
		if got, err := first.Wait(); got != want || err != nil {
			t.Errorf("got %+v and %v, want %+v", got, err, want)
		}
	})
}

// The record must stay as it is until the goroutine that is parked on it has looked at it.
func TestARecordThatIsAwaitedIsNotReused(t *testing.T) {
	alone(t, func(c *Comm) {
		r := c.Irecv(wordType, nil, 0, 1)
		held, _, _ := r.hold()
		c.Isend(wordType, nil, 0, 1)
		if status, err := r.Wait(); status.Tag != 1 || err != nil {
			t.Errorf("got %+v and %v", status, err)
		}
		if c.Irecv(wordType, nil, 0, 2); !held.active.Done() {
			t.Error("the record has gone to another request")
		}
	})
}

// Otherwise one request that is kept would keep the buffers of later ones that nobody waits for.
func TestARecordInUseLeadsToNoOther(t *testing.T) {
	alone(t, func(c *Comm) {
		var first [3]*Request
		for i := range first {
			first[i] = c.Irecv(wordType, nil, 0, 1)
			c.Isend(wordType, nil, 0, 1)
		}
		for _, r := range first {
			if _, err := r.Wait(); err != nil {
				t.Fatal(err)
			}
		}
		for _, tag := range []int{2, xdev.AnyTag} {
			r := c.Irecv(wordType, nil, 0, tag)
			if r.load().next != nil {
				t.Errorf("tag %d: the record still leads to the spare ones", tag)
			}
			r.Cancel()
		}
	})
}
