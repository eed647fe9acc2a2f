package trace

import (
	"encoding/binary"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// period is the time between batches, and so what a killed process takes with it.
	period = 100 * time.Millisecond
	// periodPerProcess lengthens that in a large job, so that mpjrun keeps up.
	periodPerProcess = 2 * time.Millisecond
	// filePeriod is for batches that pile up in a file.
	filePeriod = time.Second
	// syncRounds is how many round trips measure the clock before the ranks start.
	syncRounds = 8
	// batchCalls bounds a batch, give or take one rank's calls.
	batchCalls = 64 << 10
)

// A Process sends what its ranks record. It has one batch on its way at a time,
// so a slow link makes batches larger and not more.
type Process struct {
	host, clock string
	send        func([]byte)
	answered    bool // batches get replies
	period      time.Duration
	binWidth    int
	first       int // the number of ranks[0]
	ranks       []Rank
	room        atomic.Int64 // calls that may still go on the timeline
	wake        chan struct{}
	stopProfile func() // nil unless StartCPUProfile has succeeded

	sending sync.Mutex // keeps batches in the order of their contents

	mu      sync.Mutex // guards the rest
	samples []Sample
	profile []byte
	stamp   int64         // of the last batch
	replied chan struct{} // closed by the reply to it
}

// NewProcess returns the recorder of one of the processes that starts places.
// send must not block for long. Unless s has a Dir, each batch's reply must come to Answer.
func NewProcess(s Settings, starts []int, process int, host string, send func(batch []byte)) *Process {
	processes := len(starts) - 1
	first, size := starts[process], starts[processes]
	p := &Process{
		host: host, clock: Clock(host), send: send, answered: s.Dir == nil,
		period: max(period, time.Duration(processes)*periodPerProcess), binWidth: max(s.BinWidth, 1),
		first: first, ranks: make([]Rank, starts[process+1]-first), wake: make(chan struct{}, 1),
	}
	if !p.answered {
		p.period = filePeriod
	}
	p.room.Store(s.Calls * int64(len(p.ranks)) / int64(size))
	for i := range p.ranks {
		r := &p.ranks[i]
		r.process, r.next.Rank, r.labels = p, first+i, map[Label]int32{}
	}
	return p
}

// Rank returns the recorder of one of the process's ranks.
func (p *Process) Rank(rank int) *Rank { return &p.ranks[rank-p.first] }

// takeRoom reports whether one more call may go on the timeline, and counts it.
func (p *Process) takeRoom() bool { return p.room.Load() > 0 && p.room.Add(-1) >= 0 }

// sendSoon asks for a batch before the period is over.
func (p *Process) sendSoon() {
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

// Start measures the clock while the process is idle, and then sends batches
// in the background until stop is closed.
func (p *Process) Start(stop <-chan struct{}) {
	exchange := func() bool {
		select {
		case <-p.Flush():
			return true
		case <-stop:
			return false
		}
	}
	for i := 0; i < syncRounds && p.answered && exchange(); i++ {
	}
	go func() {
		ticker := time.NewTicker(p.period)
		defer ticker.Stop()
		for more := true; more; more = exchange() {
			select {
			case <-ticker.C:
			case <-p.wake:
			case <-stop:
				return
			}
		}
	}()
}

// Flush sends all that has been recorded. The channel is closed once that has arrived.
func (p *Process) Flush() <-chan struct{} {
	p.sending.Lock()
	defer p.sending.Unlock()
	var batch []Activity
	calls := 0
	for i := range p.ranks {
		if a, changed := p.ranks[i].take(); changed {
			if batch, calls = append(batch, a), calls+len(a.Calls); calls > batchCalls {
				p.post(batch)
				batch, calls = nil, 0
			}
		}
	}
	return p.post(batch)
}

func (p *Process) post(ranks []Activity) <-chan struct{} {
	p.mu.Lock()
	b := Batch{Host: p.host, Clock: p.clock, Now: Now(), Wall: time.Now().UnixNano(), Samples: p.samples, Ranks: ranks, Profile: p.profile}
	p.profile = nil
	data, stamp := b.encode()
	if p.samples, p.stamp = nil, stamp; p.replied == nil {
		p.replied = make(chan struct{})
	}
	replied := p.replied
	if !p.answered {
		p.settleLocked()
	}
	p.mu.Unlock()
	p.send(data)
	return replied
}

func (p *Process) settleLocked() {
	close(p.replied)
	p.replied = nil
}

// Answer takes the reply to a batch.
func (p *Process) Answer(reply []byte) {
	now := Now()
	if len(reply) != 2*stampSize {
		return
	}
	stamp, theirs := int64(binary.BigEndian.Uint64(reply)), int64(binary.BigEndian.Uint64(reply[stampSize:]))
	half := (now - stamp) / 2
	p.mu.Lock()
	defer p.mu.Unlock()
	p.samples = append(p.samples, Sample{At: stamp + half, Offset: theirs - stamp - half, Error: half})
	if stamp == p.stamp && p.replied != nil {
		p.settleLocked()
	}
}
