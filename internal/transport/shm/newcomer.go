package shm

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"maps"
	"os"
	"slices"
	"sync"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/xdev"
)

// The file of a host's founders has no room for a process that joins the job later. So each newcomer makes a file of its
// own, with its status block, its pool, and the two areas that it shares with each older process, in the order of their
// numbers. Memory is never used again by another process, which one that was declared dead but still runs could spoil.
//
// When two processes of a host are introduced, each fetches the other's file, maps its parts, and closes it.

// A hostKey is equal in the processes that can share memory: they have the same abstract sockets, and the same user.
type hostKey [8]byte

func ownKey() hostKey {
	sum := sha256.Sum256(fmt.Append(nil, netaddr.Machine(), os.Geteuid()))
	return hostKey(sum[:])
}

// makeOwnFile is attach for a newcomer. Its Room is the number of processes that it expects on the host, which sizes its areas.
func (h *Host) makeOwnFile(own *card) (err error) {
	expected := min(max(h.job.HostRanks/len(h.process.Endpoints()), 2), MaxMembers)
	own.Founder, own.Room = int32(h.job.Process), int32(expected)
	h.file, err = createFile(newcomerAreas(expected, h.job.Process))
	return err
}

// newcomerAreas returns where a newcomer's file has the area from an older process. The area to that process follows it.
func newcomerAreas(expected, older int) int64 {
	return int64(boardSize(1)) + xdev.PoolSize + 2*int64(older)*int64(areaSize(expected))
}

// hostOf returns the host of a newcomer that has a file: that of the founders with its key, or else a number that is no process's.
func (h *Host) hostOf(key hostKey) int {
	if i := slices.IndexFunc(h.founders, func(c card) bool { return c.HasFile && c.Key == key }); i >= 0 {
		return h.lowest[i]
	}
	return xdev.MaxRanks + int(binary.LittleEndian.Uint32(key[:])>>2)
}

// takeOwnFile is takeMembers for a newcomer, which is the only member at first.
func (h *Host) takeOwnFile(own card) (err error) {
	if !own.HasFile {
		if own.trouble != "" && h.job.Warn != nil {
			h.job.Warn(fmt.Sprintf("shared memory is lost to %s, which uses the slower network within its host: %s", h.job.Describe(h.job.Process), own.trouble))
		}
		return nil
	}
	h.process.Table().SetHost(h.job.Process, h.hostOf(own.Key))
	h.members, h.self = []int{h.job.Process}, &peer{process: h.job.Process, pid: int(own.PID), expected: int(own.Room)}
	if err := h.self.mapOwnParts(h.file, 0, int64(boardSize(1))); err != nil {
		return fmt.Errorf("cannot map its shared memory: %w", err)
	}
	h.board = h.self.board
	h.list(h.self)
	close(h.ready)
	return nil
}

// mapOwnParts maps the status block and the pool of p, which has the given place in its file.
func (p *peer) mapOwnParts(file *os.File, index int, poolAt int64) (err error) {
	if p.board, err = newMapping(file, 0, boardSize(index+1)); err == nil {
		p.status = statusAt(p.board, index)
		p.pool, err = newMapping(file, poolAt, xdev.PoolSize)
	}
	return err
}

// meet notes the host of a process that is introduced, and fetches its file if that is this one's.
func (h *Host) meet(a recovery.Arrival, pending *sync.WaitGroup) (rest []byte) {
	table := h.process.Table()
	c, rest, ok := parseCard(a.Card, table.Processes())
	if !ok {
		h.Fail(a.Process, errOtherBuild)
		return nil
	}
	if a.Process >= len(h.founders) && c.HasFile {
		table.SetHost(a.Process, h.hostOf(c.Key))
	}
	if table.Host(a.Process) != table.Host(h.job.Process) {
		return rest
	}
	h.process.Host.Store(h)
	ctx, cancel := context.WithCancel(h.ctx)
	h.mu.Lock()
	h.fetching[a.Process] = cancel
	h.mu.Unlock()
	pending.Go(func() {
		defer cancel()
		p, err := h.fetchPeer(ctx, a.Process, c)
		h.mu.Lock()
		if err == nil && h.fetching[a.Process] != nil { // after an error, the entry stays for Forget to end the wait below
			delete(h.fetching, a.Process)
			h.listLocked(p)
		}
		if h.mu.Unlock(); err != nil && ctx.Err() == nil {
			h.Fail(a.Process, fmt.Errorf("cannot share memory with it: %s", explain(err)))
			<-ctx.Done() // so that no rank uses this pair before one of the two is declared dead
		}
	})
	return rest
}

func (h *Host) fetchPeer(ctx context.Context, process int, c card) (*peer, error) {
	call, err := h.call(ctx, process, request{Kind: wantHostFile})
	if err != nil {
		return nil, err
	}
	defer call.close()
	answer, file, err := call.takeFile()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	p := &peer{process: process, pid: int(c.PID), singleCopy: answer.SingleCopy && call.trySingleCopy(), expected: int(c.Room)}
	index, poolAt := 0, int64(boardSize(1))
	if process < len(h.founders) {
		members := membersOf(h.lowest, process)
		index, _ = slices.BinarySearch(members, process)
		poolAt = poolOffset(len(members), index)
	}
	if err := p.mapOwnParts(file, index, poolAt); err != nil {
		return nil, err
	}
	older, fromOlder, toOlder := h.job.Process, &p.out, &p.in
	if process < older {
		older, file, p.expected, fromOlder, toOlder = process, h.file, h.self.expected, &p.in, &p.out
	}
	at, size := newcomerAreas(p.expected, older), areaSize(p.expected)
	if *fromOlder, err = newMapping(file, at, size); err == nil {
		*toOlder, err = newMapping(file, at+int64(size), size)
	}
	return p, err
}

// Forget gives up what this process shares with one that is dead. The caller has stopped using its areas.
func (h *Host) Forget(process int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if cancel := h.fetching[process]; cancel != nil {
		delete(h.fetching, process)
		cancel()
	}
	p := h.listed[process]
	if p == nil {
		return
	}
	delete(h.listed, process)
	h.peers.At(process).Store(nil)
	h.indexSenders()
	if p.gone.Store(true); p.conn.Load() != nil {
		p.conn.Load().close()
	}
	p.release()
}

// release gives up the memory that was mapped for p alone.
func (p *peer) release() {
	for _, m := range []*Mapping{p.board, p.pool, p.in, p.out} {
		if m != nil {
			m.Release()
		}
	}
}

func (h *Host) list(peers ...*peer) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.listLocked(peers...)
}

func (h *Host) listLocked(peers ...*peer) {
	for _, p := range peers {
		h.listed[p.process] = p
		h.peers.At(p.process).Store(p)
	}
	h.indexSenders()
}

// indexSenders groups the peers by their word in a status block's senders. The caller holds mu.
func (h *Host) indexSenders() {
	byWord := map[int][]int{}
	for process := range h.listed {
		word, _ := senderBit(process)
		byWord[word] = append(byWord[word], process)
	}
	h.senders.Store(new(slices.Collect(maps.Values(byWord))))
}
