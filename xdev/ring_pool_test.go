package xdev

import "testing"

// fill writes long frames until the pool is empty, and returns how many.
func (r *testRing) fill() (frames int) {
	for ; ; frames++ {
		room, ok := r.out.Reserve(MaxFrame + 1)
		if !ok {
			return frames
		}
		room[0] = byte(frames)
		r.out.Publish(1, 0, &Envelope{}, len(room))
	}
}

func TestPoolLendsABufferAgainOnlyOnceItIsRead(t *testing.T) {
	pool := new(Pool)
	idle, other := newPooledRing(1<<20, 1<<20, pool), newPooledRing(1<<20, 1<<20, pool)
	if first, second := idle.fill(), other.fill(); first != poolBuffers || second != 0 {
		t.Fatalf("the rings got %d and %d buffers", first, second)
	}
	for frame := range 3 {
		_, _, payload, err := idle.in.Peek()
		if err != nil || payload[0] != byte(frame) {
			t.Fatalf("frame %d has %d, with error %v", frame, payload[0], err)
		}
		if idle.in.Advance(len(payload), 0); other.fill() != 1 {
			t.Fatalf("frame %d does not free one buffer", frame)
		}
	}
	if pool.Reclaim(&idle.out); other.fill() != poolBuffers-3 {
		t.Error("the buffers of a ring that has ended stay lent")
	}
}
