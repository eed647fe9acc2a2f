package profile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/observe/trace"
)

// ring returns the batches of one process whose ranks each send to the next.
func ring(ranks int, host string) (batches [][]byte) {
	p := trace.NewProcess(trace.Settings{Calls: int64(2 * ranks), BinWidth: trace.BinWidth(ranks)}, []int{0, ranks}, 0, host, func(b []byte) { batches = append(batches, b) })
	for i := range ranks {
		r := p.Rank(i)
		r.Begin()
		s := r.Enter(trace.Label{Call: "Send", Comm: fmt.Sprint("name ", i)}, (i+1)%ranks, 0)
		s.Send(trace.Envelope{Peer: (i + 1) % ranks, Bytes: 1024})
		s.Leave()
	}
	p.Flush()
	for i := range ranks {
		s := p.Rank(i).Enter(trace.Label{Call: "Recv"}, trace.NoPeer, 0)
		if s.Receive(trace.Envelope{Peer: (i + ranks - 1) % ranks, Bytes: 1024}); i > 0 {
			s.Leave()
			p.Rank(i).End()
		}
	}
	p.Flush()
	return batches
}

func TestTenThousandRanksWithHostileNames(t *testing.T) {
	const ranks, name = 10_000, `<script>"\`
	j := NewJob([]int{0, ranks}, name)
	for _, b := range ring(ranks, name) {
		if err := j.Add(0, b); err != nil {
			t.Fatal(err)
		}
	}
	if heard := j.Finish(Info{Command: []string{name}, Device: name, Failure: name}); heard != ranks || len(j.arrows) != ranks || len(j.comms) > maxNames+1 {
		t.Fatalf("%d ranks, %d arrows and %d communicators", heard, len(j.arrows), len(j.comms))
	}
	var page, timeline bytes.Buffer
	if err := j.WriteReport(&page); err != nil || page.Len() > 300<<10 || !strings.HasPrefix(page.String(), ReportStart) {
		t.Errorf("a page of %d bytes, and the error %v", page.Len(), err)
	}
	if text := page.String(); strings.Contains(text, "<script") || !strings.Contains(text, "0–39 → 0–39<td>39<td>39\u00a0KiB") {
		t.Error("the page has a script, or lacks the traffic of the first 40 ranks")
	}
	if err := j.WriteTrace(&timeline); err != nil || !json.Valid(timeline.Bytes()) || strings.Count(timeline.String(), `"unfinished"`) != 1 {
		t.Errorf("want valid JSON with rank 0's unfinished call; the error is %v", err)
	}
}

func TestTrafficIsKeptWhenTheJobOutgrowsTheMatrix(t *testing.T) {
	j := NewJob([]int{0, 4}, "host")
	send := func(starts []int, process, from, to int) {
		j.Grow(starts)
		p := trace.NewProcess(trace.Settings{BinWidth: j.BinWidth()}, starts, process, "host", func(b []byte) {
			if err := j.Add(process, b); err != nil {
				t.Fatal(err)
			}
		})
		s := p.Rank(from).Enter(trace.Label{Call: "Send"}, to, 0)
		s.Send(trace.Envelope{Peer: to, Bytes: 10})
		s.Leave()
		p.Flush()
	}
	send([]int{0, 4}, 0, 1, 3)
	send([]int{0, 4, 300}, 1, 299, 2)
	send([]int{0, 4, 300, 1000, 1001}, 2, 999, 298)
	send([]int{0, 4}, 0, 2, 999) // a founder knows only the placement that it began with
	j.Finish(Info{Admitted: []int{1, 2}})
	var got []string
	for _, pair := range heatOf(j.traffic, len(j.ranks), j.width).Heaviest {
		got = append(got, fmt.Sprint(pair.From, ">", pair.To, ":", pair.Bytes))
	}
	if want := "[0–3>0–3:10 0–3>996–999:10 296–299>0–3:10 996–999>296–299:10]"; fmt.Sprint(got) != want {
		t.Errorf("got %v, want %s", got, want)
	}
	if processes, ranks := j.Ran(); processes != 3 || ranks != 1000 || j.MissingCPUProfiles() != 3 {
		t.Errorf("%d processes and %d ranks ran, and %d left no profile", processes, ranks, j.MissingCPUProfiles())
	}
	if err := j.WriteReport(io.Discard); err != nil {
		t.Error(err)
	}
}

func TestClockFollowsADriftInBoundedMemory(t *testing.T) {
	offset := func(at int64) int64 { return int64(time.Hour) + at/20_000 } // 50 ppm, which is 4 s a day
	c, random := &clock{period: firstPeriod}, rand.New(rand.NewPCG(1, 2))
	for at := int64(0); at < int64(24*time.Hour); at += int64(time.Second) {
		doubt := 100_000 + random.Int64N(10_000_000)
		c.add(trace.Sample{At: at, Offset: offset(at) + random.Int64N(2*doubt) - doubt, Error: doubt})
	}
	if c.settle(); len(c.samples) > maxSamples || c.maxError() > int64(time.Millisecond) {
		t.Fatalf("%d samples, with errors of up to %d ns", len(c.samples), c.maxError())
	}
	for at := int64(time.Hour); at < int64(23*time.Hour); at += int64(time.Minute) {
		if off := c.offset(at) - offset(at); max(off, -off) > c.maxError() {
			t.Fatalf("at %v it is off by %d ns", time.Duration(at), off)
		}
	}
}

func TestMessagesCorrectClocks(t *testing.T) {
	j := NewJob([]int{0, 1, 2, 3}, "")
	for i, wrong := range []int64{0, -500, -900} { // each message really takes 10
		j.processes[i].clock = &clock{guess: wrong}
		j.clocks[fmt.Sprint(i)], j.ranks[i].process = j.processes[i].clock, j.processes[i]
		j.arrows = append(j.arrows, arrow{end{&trace.Message{At: 1000}, int32(i)}, end{&trace.Message{At: 1010}, int32(i+1) % 3}})
	}
	j.order()
	for _, a := range j.arrows {
		if took := j.ranks[a.to.rank].aligned(a.to.At) - j.ranks[a.from.rank].aligned(a.from.At); took <= 0 || took > 30 {
			t.Errorf("the message from rank %d took %d", a.from.rank, took)
		}
	}
}

func FuzzAdd(f *testing.F) {
	for _, b := range ring(3, "host") {
		f.Add(b)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		j := NewJob([]int{0, 3}, "host")
		if j.Add(0, data) != nil || j.Finish(Info{}) == 0 {
			return
		}
		var timeline bytes.Buffer
		if err := j.WriteTrace(&timeline); err != nil || !json.Valid(timeline.Bytes()) {
			t.Errorf("the error %v, and the trace %s", err, &timeline)
		}
		if err := j.WriteReport(io.Discard); err != nil {
			t.Error(err)
		}
	})
}
