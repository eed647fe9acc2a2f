package smpdev

import (
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/xdev"
)

// streaming returns two ranks that have found a direct copy of source to be slow.
func streaming(t *testing.T, source []byte) (*device, [2]*xdev.Endpoint) {
	t.Helper()
	if !raw.CanStream() {
		t.Skip("this build or processor cannot write past the caches")
	}
	d, ranks, _ := ringed(t)
	trial := d.trial(0, 1)
	trial.StreamsFrom(source)
	trial.Took(time.Second, len(source), false)
	trial.Took(time.Microsecond, len(source), true)
	return d, [2]*xdev.Endpoint{ranks[0], ranks[1]}
}

func TestMessageIsStreamedOnlyWhileThatIsQuicker(t *testing.T) {
	for _, elements := range []int{10_001, 100_001} { // either side of the eager limit
		source := xdev.Contiguous(packed(column(t, elements)))
		d, ranks := streaming(t, source.Data)
		for _, streamed := range []bool{true, false} {
			r := receive(ranks[1], 0, source.Len)
			if !send(ranks[0], 1, source).Done() || r.Done() == streamed {
				t.Fatalf("%d bytes: the receive is done: %v", source.Len, r.Done())
			}
			if d.Poll(1, false); !r.Done() || !bytes.Equal(r.Buffer.Data, source.Data) {
				t.Errorf("%d bytes have not arrived whole", source.Len)
			}
			for bit := 0; bit < 20 && streamed; bit++ { // until the slice is one of which nothing is known
				if source.Data = bytes.Clone(source.Data); !d.trial(0, 1).StreamsFrom(source.Data) {
					break
				}
			}
		}
	}
}

func TestStreamedMessageKeepsItsPlaceAndRepaysTheBudget(t *testing.T) {
	source := xdev.Contiguous(packed(column(t, 10_001)))
	d, ranks := streaming(t, source.Data)
	free, short := d.budget.Free(), receive(ranks[1], 0, 8)
	send(ranks[0], 1, source)
	sendSmall(t, ranks[0], 0, 1)
	if !send(ranks[0], 1, source).Done() || !errors.Is(short.Wait(nil), xdev.ErrTruncate) {
		t.Fatalf("the send waits, or a short receive ended with %v", short.Err())
	}
	small, long := receive(ranks[1], 0, source.Len), receive(ranks[1], 0, source.Len)
	if err := errors.Join(small.Wait(nil), long.Wait(nil)); err != nil || !bytes.Equal(long.Buffer.Data, source.Data) || d.budget.Free() != free {
		t.Errorf("the message has changed or overtaken, or %d bytes are still lent: %v", free-d.budget.Free(), err)
	}
}
