package mpi

import (
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/coll"
)

// IsInter reports whether c is an intercommunicator: one that joins two groups,
// and on which ranks name the members of the other.
func (c *Comm) IsInter() bool { return c != nil && c.inter() }

// RemoteSize returns the number of ranks in the other group of an intercommunicator, or else 0.
func (c *Comm) RemoteSize() int { return c.RemoteGroup().Size() }

// RemoteGroup returns the other group of an intercommunicator, or else the empty group.
func (c *Comm) RemoteGroup() Group {
	if !c.IsInter() {
		return Group{}
	}
	return Group{c.peers, c.owner}
}

// intra fails unless c is usable and has one group.
func (c *Comm) intra() error {
	if err := c.usable(); err != nil || !c.inter() {
		return err
	}
	return errInterComm
}

// IntercommCreate joins c's group to another that makes the same call, and with
// which it shares no rank. It is collective over both. leader is a rank of c, and
// only it uses the other arguments: it reaches the other group's leader as rank
// remoteLeader of bridge. The tag has nothing to do with those of messages.
func (c *Comm) IntercommCreate(leader int, bridge *Comm, remoteLeader, tag int) (*Comm, error) {
	inter, err := c.intercommCreate(leader, bridge, remoteLeader, tag)
	return inter, c.fail("IntercommCreate", err)
}

func (c *Comm) intercommCreate(leader int, bridge *Comm, remoteLeader, tag int) (*Comm, error) {
	if err := c.intra(); err != nil {
		return nil, err
	}
	if uint(leader) >= uint(c.Size()) {
		return nil, fmt.Errorf("leader: %w", c.badRank(leader))
	}
	var (
		head   [2]uint64 // the context and the other group's size, which is 0 if the leader failed
		remote []int
		failed error
	)
	if c.rank == leader {
		head[0], remote, failed = c.meetLeader(bridge, remoteLeader, tag)
		head[1] = uint64(len(remote))
	}
	err := Bcast(c, head[:], leader)
	if err == nil && head[1] > 0 {
		if c.rank != leader {
			remote = make([]int, head[1])
		}
		err = Bcast(c, remote, leader)
	}
	switch {
	case failed != nil:
		return nil, failed
	case err != nil:
		return nil, causeOf(err)
	case remote == nil:
		return nil, fmt.Errorf("%w: the leader, rank %d, could not reach the other group; see its error", ErrComm, leader)
	}
	if i := slices.IndexFunc(remote, func(rank int) bool { return c.Group().has(0, rank) }); i >= 0 {
		return nil, fmt.Errorf("%w: both groups have the world's rank %d", ErrComm, remote[i])
	}
	low, high := c.group.Ranks(), remote
	if high[0] < low[0] {
		low, high = high, low
	}
	return c.owner.found(head[0], topo.NewGroup(slices.Concat(low, high)), len(low)), nil
}

// meetLeader agrees on a context with the other group's leader, and learns that group.
func (c *Comm) meetLeader(bridge *Comm, remoteLeader, tag int) (context uint64, remote []int, err error) {
	if err = bridge.checkPeer(remoteLeader, tag, false); err == nil && remoteLeader == ProcNull {
		err = bridge.badRank(remoteLeader)
	}
	if err != nil {
		return 0, nil, fmt.Errorf("bridge: %w", err)
	}
	aside := bridge.aside(bridgeContext)
	if c.ctx != nil {
		aside = aside.WithContext(c.ctx)
	}
	ours, theirs := [2]uint64{coll.NewContext(c.endpoint), uint64(c.Size())}, [2]uint64{}
	if _, err = Sendrecv(aside, ours[:], remoteLeader, tag, theirs[:], remoteLeader, tag); err == nil {
		remote = make([]int, theirs[1])
		_, err = Sendrecv(aside, c.group.Ranks(), remoteLeader, tag, remote, remoteLeader, tag)
	}
	if err != nil {
		bridge.coll.Revoke() // the other leader may be waiting there
		return 0, nil, err
	}
	return max(ours[0], theirs[0]), remote, nil
}

// Merge returns the communicator of both groups of an intercommunicator. It is
// collective. All ranks of a group pass the same high, and a group that alone
// passes true comes second.
func (c *Comm) Merge(high bool) (*Comm, error) {
	merged, err := c.merge(high)
	return merged, c.fail("Merge", err)
}

func (c *Comm) merge(high bool) (*Comm, error) {
	if err := c.usable(); err != nil {
		return nil, err
	}
	if !c.inter() {
		return nil, fmt.Errorf("%w: it is not an intercommunicator", ErrComm)
	}
	// Each side has two flags, for low and for high. The context comes last.
	votes, mine := []int64{4: int64(coll.NewContext(c.endpoint))}, 0
	if c.peerBase == 0 {
		mine = 2
	}
	if high {
		mine++
	}
	votes[mine] = 1
	if err := c.everywhere(votes, func(v []int64) bool { return v[0] != v[1] && v[2] != v[3] }, "values of high"); err != nil {
		return nil, err
	}
	all := c.coll.Group
	if votes[1] > votes[3] {
		ranks := all.Ranks()
		all = topo.NewGroup(slices.Concat(ranks[c.coll.Boundary:], ranks[:c.coll.Boundary]))
	}
	return c.owner.found(uint64(votes[4]), all, 0), nil
}
