package shm

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/xdev"
)

const (
	// MaxMembers is the most processes of one host that share memory. Any more use the network.
	MaxMembers = 4096
	// joinTimeout is how long a process waits for the host's founder before it goes on alone.
	joinTimeout = 20 * time.Second
	// version changes with the card, the handshake or the layout of the memory, ipcdev's included.
	version = 5
)

// A card is what a process publishes in the job's exchange.
type card struct {
	Version    uint8
	SingleCopy bool  // it works between this process and the founder
	Founder    int32 // the process that made the host's file, or alone
	PID        int32
}

const alone = -1

// Join finds the processes that p can share memory with, and records them in
// p's topology. It runs open, and adds its own card to the first that open gives
// to the job's Exchange, so that the job needs no further exchange.
//
// The result is nil if there is no shared memory to be had, or open exchanged
// nothing. A Host may have p as its only member. The caller closes it.
func Join(p *xdev.Process, open func() error) (*Host, error) {
	job := p.Job()
	exchange := job.Exchange
	if exchange == nil {
		return nil, open()
	}
	var h *Host
	job.Exchange = func(rest []byte) (cards [][]byte, err error) {
		job.Exchange = exchange
		h, cards, err = join(p, rest)
		return cards, err
	}
	err := open()
	job.Exchange = exchange
	if err != nil && h != nil {
		h.Close()
		return nil, err
	}
	return h, err
}

// join exchanges rest together with this process's card, and returns every process's rest.
func join(p *xdev.Process, rest []byte) (*Host, [][]byte, error) {
	h := &Host{
		process: p, job: p.Job(), segments: make(map[int64]*os.File),
		ready: make(chan struct{}), doorbell: make(chan struct{}, 1),
	}
	h.ctx, h.disconnect = context.WithCancel(context.Background())
	own := card{Version: version, Founder: alone, PID: int32(os.Getpid())}
	if supported && !h.job.NoSharedMemory {
		// Whatever keeps a process from sharing memory leaves it the network.
		if founder, singleCopy, err := h.attach(); err == nil {
			own.Founder, own.SingleCopy = int32(founder), singleCopy
		}
	}
	cards, rests, err := exchangeCards(h.job, own, rest)
	if err == nil {
		err = h.settle(cards)
	}
	if err != nil || h.members == nil {
		h.Close()
		return nil, rests, err
	}
	if len(h.members) > 1 {
		p.Host.Store(h)
	}
	return h, rests, nil
}

// attach gets the host's file. The first process to bind the job's socket is the
// founder, which makes the file, and the others ask it.
func (h *Host) attach() (founder int, singleCopy bool, err error) {
	if err := h.listen(h.job.Process); err != nil {
		return 0, false, err
	}
	h.serve(h.listeners[0])
	if err := h.listen(anyFounder); err == nil {
		if h.file, err = createFile(fileSize(min(h.job.Processes(), MaxMembers))); err != nil {
			h.listeners[1].Close()
			return 0, false, err
		}
		h.serve(h.listeners[1])
		return h.job.Process, true, nil
	}
	ctx, cancel := context.WithCancel(h.ctx)
	defer cancel()
	defer liveness.AfterFunc(joinTimeout, cancel)()
	c, err := h.call(ctx, anyFounder, request{Kind: wantHostFile})
	// The founder refuses calls between its bind and its listen.
	for pause := time.Millisecond; errors.Is(err, syscall.ECONNREFUSED) && pause < time.Second; pause *= 2 {
		time.Sleep(pause)
		c, err = h.call(ctx, anyFounder, request{Kind: wantHostFile})
	}
	if err != nil {
		return 0, false, err
	}
	defer c.close()
	answer, file, err := c.receiveFile()
	h.file = file
	return int(c.other.Process), err == nil && answer.SingleCopy && c.trySingleCopy(), err
}

func exchangeCards(job *xdev.Job, own card, rest []byte) (cards []card, rests [][]byte, err error) {
	all, err := job.Exchange(append(encode(own), rest...))
	if err != nil {
		return nil, nil, err
	}
	if len(all) != job.Processes() {
		return nil, nil, fmt.Errorf("the exchange gave %d cards for %d processes", len(all), job.Processes())
	}
	cards, rests = make([]card, len(all)), make([][]byte, len(all))
	for i, data := range all {
		n, err := binary.Decode(data, binary.LittleEndian, &cards[i])
		if err != nil || cards[i].Version != version {
			return nil, nil, fmt.Errorf("%s published addresses that this process cannot read: run the same build everywhere", job.Describe(i))
		}
		rests[i] = data[n:]
	}
	return cards, rests, nil
}

// groupByHost returns the lowest process on each process's host, and whether any two share one.
func groupByHost(cards []card) (lowest []int, shared bool) {
	type group struct{ lowest, size int }
	groups := make(map[int32]group)
	lowest = make([]int, len(cards))
	for i, c := range cards {
		lowest[i] = i
		switch g, found := groups[c.Founder]; {
		case c.Founder == alone:
		case !found:
			groups[c.Founder] = group{i, 1}
		case g.size < MaxMembers:
			lowest[i], shared = g.lowest, true
			groups[c.Founder] = group{g.lowest, g.size + 1}
		}
	}
	return lowest, shared
}

// settle takes the host's members from the cards, and maps their status blocks.
func (h *Host) settle(cards []card) (err error) {
	lowest, shared := groupByHost(cards)
	if shared {
		h.process.Table().SetHosts(lowest)
	}
	if cards[h.job.Process].Founder == alone {
		return nil
	}
	for _, l := range h.listeners[1:] {
		l.Close() // everybody who wanted the file has it
	}
	h.singleCopy, h.peers = true, make([]*peer, len(cards))
	for i, c := range cards {
		if lowest[i] == lowest[h.job.Process] {
			h.members = append(h.members, i)
			h.singleCopy = h.singleCopy && c.SingleCopy
		}
	}
	if h.board, err = newMapping(h.file, 0, boardSize(len(h.members))); err != nil {
		return fmt.Errorf("cannot map the host's shared memory: %w", err)
	}
	for index, process := range h.members {
		h.peers[process] = &peer{process: process, index: index, pid: int(cards[process].PID), status: statusAt(h.board, index)}
	}
	h.self = h.peers[h.job.Process]
	close(h.ready)
	return nil
}
