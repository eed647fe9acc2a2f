package shm

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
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
	version = 7
)

// A card is what a process publishes in the job's exchange.
type card struct {
	cardHead
	// trouble is why the process has no file or, if it is a founder that has one, why Room is less than the job's processes.
	trouble string
}

// A cardHead is the part of a card that has a fixed size.
type cardHead struct {
	Version     uint8
	HasFile     bool
	SingleCopy  bool  // it works between this process and the founder
	Founder     int32 // the process that was to make the host's file, or alone
	Room        int32 // in a founder's card, the most members that its file can serve
	PID         int32
	Key         hostKey
	TroubleSize uint16
}

const alone = -1

var errOtherBuild = errors.New("it published addresses that this process cannot read: run the same build everywhere")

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
		process: p, job: p.Job(), segments: map[int64]*os.File{}, listed: map[int]*peer{}, fetching: map[int]context.CancelFunc{},
		ready: make(chan struct{}), doorbell: make(chan struct{}, 1),
	}
	h.ctx, h.disconnect = context.WithCancel(context.Background())
	own := card{cardHead: cardHead{Version: version, Founder: alone, PID: int32(os.Getpid()), Key: ownKey()}}
	h.peers.Init(h.job.Founders)
	if supported && !h.job.NoSharedMemory {
		// Whatever keeps a process from sharing memory leaves it the network.
		err := h.attach(&own)
		if own.HasFile = err == nil; err != nil {
			own.trouble = explain(err)
		}
	}
	cards, rests, err := exchangeCards(h.job, own, rest)
	if err == nil {
		p.View().OnArrival(h.meet) // even with no memory to share, it has to know which hosts the others are on
		err = h.takeMembers(cards)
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

// attach gets the host's file, and fills in own. The first process to bind the job's socket
// is the founder, which makes the file, and the others ask it.
func (h *Host) attach(own *card) error {
	if err := h.listen(h.job.Process); err != nil {
		return err
	}
	if h.serve(h.listeners[0]); h.job.Process >= h.job.Founders {
		return h.makeOwnFile(own)
	}
	if err := h.listen(anyFounder); err == nil {
		// It answers even without a file, so that the cards show who would have shared one.
		defer h.serve(h.listeners[1])
		return h.makeHostFile(own)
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
		if ctx.Err() != nil {
			return errNoFounder
		}
		return err
	}
	defer c.close()
	own.Founder = c.other.Process
	answer, file, err := c.takeFile()
	h.file, own.SingleCopy = file, err == nil && answer.SingleCopy && c.trySingleCopy()
	return err
}

// makeHostFile makes the host's file. Which processes will come is not known yet, so it has room for as many as it may.
func (h *Host) makeHostFile(own *card) (err error) {
	wanted, limit := min(h.job.Processes(), MaxMembers), fileLimit()
	room, size := planFile(wanted, limit)
	own.Founder, own.Room, own.SingleCopy = int32(h.job.Process), int32(room), true
	if room < wanted {
		_, needed := planFile(wanted, math.MaxInt64)
		if err = (fileLimitError{needed, limit}); room < 2 {
			return err
		}
		own.trouble = explain(err)
	} else if room < h.job.Processes() {
		own.trouble = fmt.Sprintf("at most %d processes of a host can share it: run more ranks in each", MaxMembers)
	}
	h.file, err = createFile(size)
	return err
}

func exchangeCards(job *xdev.Job, own card, rest []byte) (cards []card, rests [][]byte, err error) {
	own.TroubleSize = uint16(len(own.trouble))
	all, err := job.Exchange(slices.Concat(encode(own.cardHead), []byte(own.trouble[:own.TroubleSize]), rest))
	if err != nil {
		return nil, nil, err
	}
	if len(all) != job.Processes() {
		return nil, nil, fmt.Errorf("the exchange gave %d cards for %d processes", len(all), job.Processes())
	}
	cards, rests = make([]card, len(all)), make([][]byte, len(all))
	for i, data := range all {
		if i >= job.Founders && i != job.Process {
			continue
		}
		var ok bool
		if cards[i], rests[i], ok = parseCard(data, len(all)); !ok {
			return nil, nil, fmt.Errorf("%s: %w", job.Describe(i), errOtherBuild)
		}
	}
	return cards, rests, nil
}

// parseCard returns the card that data begins with, and what follows it.
func parseCard(data []byte, processes int) (c card, rest []byte, ok bool) {
	n, err := binary.Decode(data, binary.LittleEndian, &c.cardHead)
	end := n + int(c.TroubleSize)
	if err != nil || c.Version != version || end > len(data) || c.Room > MaxMembers ||
		c.Founder < alone || int(c.Founder) >= processes || c.HasFile && c.Founder == alone {
		return c, nil, false
	}
	c.trouble = string(data[n:end])
	return c, data[end:], true
}

// groupByHost returns the lowest process that each process shares memory with.
func groupByHost(cards []card) (lowest []int) {
	type group struct{ lowest, size int }
	groups := make(map[int32]group)
	lowest = make([]int, len(cards))
	for i, c := range cards {
		lowest[i] = i
		switch g, found := groups[c.Founder]; {
		case !c.HasFile:
		case !found:
			groups[c.Founder] = group{i, 1}
		case g.size < int(cards[c.Founder].Room):
			lowest[i] = g.lowest
			groups[c.Founder] = group{g.lowest, g.size + 1}
		}
	}
	return lowest
}

// takeMembers takes the host's members from the cards, and maps their status blocks.
func (h *Host) takeMembers(cards []card) (err error) {
	own := cards[h.job.Process]
	h.founders = cards[:h.job.Founders]
	h.lowest = groupByHost(h.founders)
	if h.process.Table().SetHosts(h.lowest); h.job.Process >= len(h.founders) {
		return h.takeOwnFile(own)
	}
	if h.job.Process == 0 {
		h.warnOfLeftOut(h.founders, h.lowest)
	}
	if !own.HasFile {
		return nil
	}
	for _, l := range h.listeners[1:] {
		l.Close() // everybody who wanted the file has it
	}
	h.members = membersOf(h.lowest, h.job.Process)
	if h.board, err = newMapping(h.file, 0, boardSize(len(h.members))); err != nil {
		return fmt.Errorf("cannot map the host's shared memory: %w", err)
	}
	singleCopy := !slices.ContainsFunc(h.members, func(process int) bool { return !cards[process].SingleCopy })
	peers := make([]*peer, len(h.members))
	for index, process := range h.members {
		peers[index] = &peer{process: process, index: index, pid: int(cards[process].PID), singleCopy: singleCopy, status: statusAt(h.board, index)}
	}
	h.list(peers...)
	h.self = h.peer(h.job.Process)
	close(h.ready)
	return nil
}

// membersOf returns the founders that share a file with the given one. Lowest is as groupByHost returns it.
func membersOf(lowest []int, process int) (members []int) {
	for i := range lowest {
		if lowest[i] == lowest[process] {
			members = append(members, i)
		}
	}
	return members
}
