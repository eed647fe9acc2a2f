package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

// bothGroups is what the ranks of a process share while they make an intercommunicator.
type bothGroups struct {
	group    *topo.Group
	boundary int
	err      error
}

// IntercommCreate joins c's group to another that makes the same call. It returns a cause.
func (c *Comm) IntercommCreate(leader int, bridge *Comm, remoteLeader, tag int) (*Comm, error) {
	if err := c.Intra(); err != nil {
		return nil, err
	}
	if uint(leader) >= uint(c.Size()) {
		return nil, fmt.Errorf("leader: %w", c.BadRank(leader))
	}
	if c.library != nil {
		return c.intercommInLibrary(leader, bridge, remoteLeader, tag)
	}
	var (
		head   [2]int64 // the context and the other group's size, which is 0 if the leader failed
		remote []int64
		failed error
	)
	if c.rank == leader {
		head[0], remote, failed = c.meetLeader(bridge, remoteLeader, tag)
		head[1] = int64(len(remote))
	}
	if err := c.bcastWords(head[:], leader); failed != nil || err != nil {
		return nil, cmp.Or(failed, err)
	}
	if head[1] == 0 {
		return nil, fmt.Errorf("%w: the leader, rank %d, could not reach the other group; see its error", ErrComm, leader)
	}
	both, err := c.shareRemote(uint64(head[0]), leader, remote, int(head[1]))
	if err != nil {
		return nil, err
	}
	return c.owner.join(uint64(head[0]), func() *topo.Group { return both.group }, both.boundary), nil
}

// shareRemote brings the leader's list of the other group to one rank of each process, which joins the groups for all.
func (c *Comm) shareRemote(context uint64, leader int, remote []int64, size int) (*bothGroups, error) {
	process := c.endpoint.Process()
	// The other group may have ranks in this process too, so the key tells the two apart.
	both := xdev.Meet(process, xdev.Meeting{Context: context, Key: 1 + c.group.Rank(0)}, func() (*bothGroups, int) {
		return new(bothGroups), len(c.coll.LocalRanks())
	})
	color, key := Undefined, 1
	if c.rank == leader {
		color, key = 0, 0
	} else if process.Endpoint(c.group.Rank(leader)) == nil && c.rank == c.coll.LocalRanks()[0] {
		color, remote = 0, make([]int64, size)
	}
	speakers, err := c.Split(color, key)
	if speakers.NeedAll(c); speakers != nil {
		speakers.ctx, speakers.cancel = c.ctx, c.cancel
		if err = speakers.bcastWords(remote, 0); err != nil {
			c.coll.Revoke()
		}
		both.join(c.group, remote)
	}
	if err == nil {
		err = CauseOf(c.Barrier())
	}
	if err != nil {
		return nil, err
	}
	return both, both.err
}

func (b *bothGroups) join(local *topo.Group, remote []int64) {
	low, high := local.Ranks(), make([]int, len(remote))
	for i, rank := range remote {
		if high[i] = int(rank); IndexIn(local, high[i]) != Undefined {
			b.err = fmt.Errorf("%w: both groups have the world's rank %d", ErrComm, rank)
			return
		}
	}
	if high[0] < low[0] {
		low, high = high, low
	}
	b.group, b.boundary = topo.NewGroup(slices.Concat(low, high)), len(low)
}

// checkLeader checks the arguments that name the other group's leader on the bridge c.
func (c *Comm) checkLeader(remoteLeader, tag int) error {
	err := c.checkPeer(remoteLeader, tag, false)
	if err == nil && remoteLeader == ProcNull {
		err = c.BadRank(remoteLeader)
	}
	if err != nil {
		return fmt.Errorf("bridge: %w", err)
	}
	return nil
}

// meetLeader agrees on a context with the other group's leader, and learns that group.
func (c *Comm) meetLeader(bridge *Comm, remoteLeader, tag int) (context int64, remote []int64, err error) {
	if err = bridge.checkLeader(remoteLeader, tag); err != nil {
		return 0, nil, err
	}
	side := bridge.inContext(bridgeContext)
	if c.ctx != nil {
		side = side.WithContext(c.ctx)
	}
	ours, theirs := [2]int64{int64(coll.NewContext(c.endpoint)), int64(c.Size())}, [2]int64{}
	if err = side.swapWords(ours[:], theirs[:], remoteLeader, tag); err == nil {
		local := make([]int64, c.Size())
		for i := range local {
			local[i] = int64(c.group.Rank(i))
		}
		remote = make([]int64, theirs[1])
		err = side.swapWords(local, remote, remoteLeader, tag)
	}
	if err != nil {
		bridge.coll.Revoke() // the other leader may be waiting there
		return 0, nil, err
	}
	return max(ours[0], theirs[0]), remote, nil
}

// Merge returns the communicator of both groups of an intercommunicator, or a cause.
func (c *Comm) Merge(high bool) (*Comm, error) {
	if err := c.Usable(); err != nil {
		return nil, err
	}
	if !c.IsInter() {
		return nil, fmt.Errorf("%w: it is not an intercommunicator", ErrComm)
	}
	if c.library != nil {
		return c.Adopt(c.library.Merge(high))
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
	if err := c.Greatest(votes); err != nil {
		return nil, err
	}
	if votes[0] == votes[1] || votes[2] == votes[3] {
		return nil, ErrDiffer("values of high")
	}
	return c.owner.join(uint64(votes[4]), func() *topo.Group {
		if votes[1] <= votes[3] {
			return c.coll.Group
		}
		ranks := c.coll.Group.Ranks()
		return topo.NewGroup(slices.Concat(ranks[c.coll.Boundary:], ranks[:c.coll.Boundary]))
	}, 0), nil
}
