package trace

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/data/datatype"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/smpdev"
	"github.com/mpjgo/mpj/xdev"
)

// A recording is a process of one rank, and the batches that it has sent.
type recording struct {
	*Process
	t    *testing.T
	sent [][]byte
}

func record(t *testing.T, calls int64) *recording {
	r := &recording{t: t}
	r.Process = NewProcess(Settings{Calls: calls}, []int{0, 1}, 0, "host", func(batch []byte) { r.sent = append(r.sent, batch) })
	return r
}

// batch flushes, and returns the batch as mpjrun reads it.
func (r *recording) batch() *Batch {
	r.t.Helper()
	r.Flush()
	b, err := Decode(r.sent[len(r.sent)-1])
	if err != nil {
		r.t.Fatal(err)
	}
	return b
}

func (r *recording) activity() Activity { return r.batch().Ranks[0] }

func TestObserverRecordsCallsAndMessages(t *testing.T) {
	p, err := xdev.Open(&xdev.Job{Starts: []int{0, 1}}, smpdev.Open)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	rec, rank := record(t, 100), &core.Rank{Endpoint: p.Endpoint(0)}
	rank.Attach(rec.Rank(0).Observer())
	typ, _ := datatype.TypeOf[int32]()
	err = rank.Run(func(c *core.Comm) error {
		cancelled := c.Initiate(&core.Transfer{Call: core.Call{Name: "Issend to", Tag: 9}, Mode: core.Synchronous, Type: typ, Buffer: xdev.Contiguous(make([]byte, 4))})
		cancelled.Cancel()
		if _, err := cancelled.Wait(); !errors.Is(err, xdev.ErrCancelled) {
			t.Errorf("the cancelled send ended with %v", err)
		}
		receive := c.Irecv(typ, make([]byte, 16), core.AnySource, core.AnyTag)
		return errors.Join(c.Send(typ, make([]byte, 12), 0, 7), core.Requests{receive}.WaitAll())
	})
	if err != nil {
		t.Fatal(err)
	}
	a := rec.activity()
	for call, bytes := range map[string]int64{"Issend": 0, "Irecv": 12, "Send": 12} {
		i := slices.IndexFunc(a.Totals, func(s Total) bool { return s.Call == call })
		if i < 0 || a.Totals[i].Count != 1 || a.Totals[i].Bytes != bytes || a.Totals[i].Comm != "world" || !strings.Contains(a.Totals[i].Place, "trace_test.go:") {
			t.Errorf("want one %s of %d bytes on the world, from this file; got %+v", call, bytes, a.Totals)
		}
	}
	var ends [][2]int64
	for _, m := range a.Messages {
		ends = append(ends, [2]int64{int64(m.Side), m.Tag})
	}
	if want := [][2]int64{{int64(Sent), 9}, {int64(Withdrawn), 9}, {int64(Sent), 7}, {int64(Received), 7}}; !slices.Equal(ends, want) {
		t.Errorf("the messages' sides and tags are %v, want %v", ends, want)
	}
	if want := []Traffic{{Messages: 1, Bytes: 12}}; !slices.Equal(a.Traffic, want) {
		t.Errorf("the traffic is %+v, want %+v", a.Traffic, want)
	}
}

func TestOverlappingCallsTakeLanesAndCountOnceAsBusy(t *testing.T) {
	rec := record(t, 100)
	r := rec.Rank(0)
	first, second := r.Enter(Label{Call: "a"}, NoPeer, 0), r.Enter(Label{Call: "b"}, NoPeer, 0)
	first.Leave()
	third := r.Enter(Label{Call: "c"}, NoPeer, 0)
	second.Leave()
	third.Leave()
	a := rec.activity()
	if lanes := []int32{a.Calls[0].Lane, a.Calls[1].Lane, a.Calls[2].Lane}; !slices.Equal(lanes, []int32{0, 1, 0}) {
		t.Errorf("the lanes are %v", lanes)
	}
	if want := a.Calls[2].End - a.Calls[0].Start; a.Busy != want {
		t.Errorf("busy for %d, want %d", a.Busy, want)
	}
}

func TestCallIsOpenInOneBatchAndEndsInTheNext(t *testing.T) {
	rec := record(t, 100)
	region, call := rec.Rank(0).BeginRegion("halo", ""), rec.Rank(0).Enter(Label{Call: "Recv"}, NoPeer, 0)
	if a := rec.activity(); len(a.Open) != 2 || a.Calls != nil {
		t.Errorf("at first: %+v", a)
	}
	if b := rec.batch(); b.Ranks != nil {
		t.Errorf("with nothing new: %+v", b.Ranks)
	}
	call.Leave()
	region.End()
	region.End()
	if a := rec.activity(); a.Open != nil || len(a.Calls) != 2 || a.Totals[1].Busy != a.Totals[0].Time {
		t.Errorf("at the end: %+v", a)
	}
}

func TestLimitCutsTheTimelineButNotTheTotals(t *testing.T) {
	rec := record(t, 2)
	for range 5 {
		rec.Rank(0).Enter(Label{Call: "Send"}, 0, 0).Leave()
	}
	if a := rec.activity(); len(a.Calls) != 2 || a.Totals[0].Count != 5 || a.Cut <= a.Calls[1].End {
		t.Errorf("got %+v", a)
	}
}

func TestOnlyTheReplyToTheLastBatchEndsAFlush(t *testing.T) {
	rec := record(t, 0)
	rec.Flush()
	for first := Now(); Now() == first; { // the batches need different stamps
	}
	arrived := rec.Flush()
	for i, want := range []bool{false, true} {
		rec.Answer(Reply(rec.sent[i]))
		got := true
		select {
		case <-arrived:
		default:
			got = false
		}
		if got != want {
			t.Errorf("after reply %d, arrived is %v", i, got)
		}
	}
	// Both ends read one clock, so the true offset is 0.
	samples := rec.batch().Samples
	if len(samples) != 2 || slices.ContainsFunc(samples, func(s Sample) bool { return max(s.Offset, -s.Offset) > s.Error+1 }) {
		t.Errorf("the samples are %+v", samples)
	}
}
