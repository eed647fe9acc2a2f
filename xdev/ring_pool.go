package xdev

import (
	"os"

	"golang.org/x/sys/cpu"

	"github.com/mpjgo/mpj/internal/base/raw"
	"github.com/mpjgo/mpj/internal/base/spin"
)

const (
	// MaxPooled is the largest payload of a frame whose writer has a Pool.
	MaxPooled = 32 << 10
	// PoolSize is the memory of a Pool. It is more than a core's own cache, so that
	// a buffer has left its last reader's by the time it is written again.
	PoolSize    = poolBuffers * MaxPooled
	poolBuffers = 32
)

// A Pool is the buffers that the Writers of one process or rank share, for payloads that are too long for their own
// circles. So long frames take no memory for each pair. Such a frame has the number of its buffer in its slot.
// The zero Pool takes its memory from the heap when it first needs it.
type Pool struct {
	memory *poolMemory
	_      cpu.CacheLinePad

	mu    spin.Mutex // guards the rest; nothing is taken under it
	loans [poolBuffers]loan
	next  uint
}

type poolMemory [poolBuffers][MaxPooled]byte

// A loan ends when the reader has reported the frame at position.
type loan struct {
	to       *Writer // or nil
	position uint64
}

// NewPool returns a Pool in PoolSize bytes of shared memory. Its readers each make their own.
func NewPool(memory []byte) *Pool { return &Pool{memory: &raw.Slice[poolMemory](memory)[0]} }

// lend returns the buffer for the next frame of w, or false if all are in use.
func (p *Pool) lend(w *Writer, size int) ([]byte, bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.memory == nil {
		p.memory = new(poolMemory)
		for at := 0; at < PoolSize; at += os.Getpagesize() { // or page faults would decide a Trial
			p.memory[at/MaxPooled][at%MaxPooled] = 1
		}
	}
	for range poolBuffers {
		i := p.next % poolBuffers
		p.next++
		l := &p.loans[i]
		if l.to == w && l.position >= w.slotsRead {
			w.refresh()
		}
		if l.to == nil || l.to == w && l.position < w.slotsRead || l.to != w && l.position < l.to.header.slotsRead.Load() {
			*l = loan{w, w.position}
			w.slots[w.position%ringSlots].inline[0] = byte(i)
			return p.memory[i][:size], true
		}
	}
	return nil, false
}

// prefetch asks for size bytes of the buffer after that of a frame.
func (p *Pool) prefetch(s *Slot, size int) {
	raw.PrefetchAllToWrite(p.memory[(s.inline[0]+1)%poolBuffers][:size])
}

// Reclaim takes back the buffers of a Writer whose reader has ended.
func (p *Pool) Reclaim(w *Writer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range p.loans {
		if p.loans[i].to == w {
			p.loans[i].to = nil
		}
	}
}
