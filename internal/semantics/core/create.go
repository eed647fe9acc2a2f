package core

import (
	"errors"
	"fmt"
	"math/bits"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/semantics/coll"
)

// The constructors return causes. A group that they are given may be nil, for an empty one.

// Split returns the communicator of the ranks that gave the same color, or nil for a negative one.
// It refuses a Library's communicator, and so does everything that is built on it.
func (c *Comm) Split(color, key int) (next *Comm, err error) {
	if err := c.UsableUnmixed(); err != nil {
		return nil, err
	}
	var made *coll.Comm
	err = c.observeCollective("Split", &coll.Args{}, nil, func() error {
		made, err = c.coll.Split(c.cancel, color, key)
		return err
	})
	if made == nil || c.IsInter() && (made.Boundary == 0 || made.Boundary == made.Group.Size()) {
		return nil, collectiveError(err)
	}
	if next = c.owner.newComm(made); c.needs != nil {
		next.NeedAll(c)
	}
	return next, nil
}

// Dup returns a communicator with c's ranks and topology, and the attributes that their keys copy.
func (c *Comm) Dup() (dup *Comm, err error) {
	if l := c.Library(); l != nil {
		dup, err = c.Adopt(l.Dup())
	} else {
		dup, err = c.Split(0, 0)
	}
	if err == nil {
		dup.topology = c.topology
		err = c.copyAttributes(dup)
	}
	if err != nil {
		return nil, err
	}
	return dup, nil
}

// SplitAgreed is a Split that keeps the order, once all ranks are known to have
// the same Digest of what they describe.
func (c *Comm) SplitAgreed(color int, description int64, what string) (*Comm, error) {
	both := []int64{description, ^description}
	if err := c.Greatest(both); err != nil {
		return nil, err
	}
	if both[0] != ^both[1] {
		return nil, ErrDiffer(what)
	}
	return c.Split(color, 0)
}

// Create returns the communicator of g, or nil for a rank that g lacks. It is collective over c.
func (c *Comm) Create(g *topo.Group) (*Comm, error) {
	if err := c.Usable(); err != nil {
		return nil, err
	}
	if err := c.contains(g); err != nil {
		return nil, err
	}
	if c.library != nil {
		return c.Adopt(c.library.Create(c.ranksIn(g)))
	}
	color, key := Undefined, IndexIn(g, c.endpoint.Rank())
	if key != Undefined && c.IsInter() {
		color = 0
	} else if key != Undefined {
		color = g.Rank(0)
	}
	made, err := c.Split(color, key)
	if err != nil {
		return nil, err
	}
	// A rank whose group came out as it asked cannot tell that another's did not.
	wrong := []int64{0}
	if made != nil && !made.group.Equal(g) {
		wrong[0] = 1
	}
	if err = c.Greatest(wrong); err != nil {
		return nil, err
	}
	if wrong[0] != 0 {
		return nil, ErrDiffer("groups")
	}
	return made, nil
}

// IndexIn returns which member of g a rank of the job is, or Undefined.
func IndexIn(g *topo.Group, jobRank int) int {
	if g != nil {
		if i, ok := g.Index(jobRank); ok {
			return i
		}
	}
	return Undefined
}

func (c *Comm) contains(g *topo.Group) error {
	for i := 0; g != nil && g != c.group && i < g.Size(); i++ {
		if IndexIn(c.group, g.Rank(i)) == Undefined {
			return fmt.Errorf("%w: the group has the world's rank %d, and the communicator does not", ErrRank, g.Rank(i))
		}
	}
	return nil
}

// CreateGroup is Create, but only the members of g need call it.
func (c *Comm) CreateGroup(g *topo.Group, tag int) (*Comm, error) {
	if err := c.Intra(); err != nil {
		return nil, err
	}
	if err := errors.Join(c.checkPeer(ProcNull, tag, false), c.contains(g)); err != nil {
		return nil, err
	}
	me := IndexIn(g, c.endpoint.Rank())
	if me == Undefined {
		return nil, nil
	}
	if c.library != nil {
		return c.Adopt(c.library.CreateGroup(c.ranksIn(g), tag))
	}
	// The first member's context goes down a binomial tree.
	side, ours := c.inContext(groupContext), Digest(g.Ranks()...)
	peer := func(member int) int { return IndexIn(c.group, g.Rank(member)) }
	proposal, width := []int64{int64(coll.NewContext(c.endpoint)), ours}, 1<<bits.Len(uint(g.Size()-1))
	var err error
	if me != 0 {
		width = me & -me
		if err = side.recvWords(proposal, peer(me-width), tag); err == nil && proposal[1] != ours {
			err = ErrDiffer("groups")
		}
	}
	for child := width / 2; child > 0 && err == nil; child /= 2 {
		if me+child < g.Size() {
			err = side.sendWords(proposal, peer(me+child), tag)
		}
	}
	if err != nil {
		c.coll.Revoke()
		return nil, err
	}
	return c.owner.join(uint64(proposal[0]), func() *topo.Group { return g }, 0), nil
}

// A communicator's contexts after those for messages and for collectives.
const (
	groupContext  = 2 // for CreateGroup
	bridgeContext = 3 // for the leaders in IntercommCreate
)

// inContext returns c with its messages in another of its contexts, where no observer sees them.
func (c *Comm) inContext(offset uint64) *Comm {
	return &Comm{&comm{
		endpoint: c.endpoint, context: c.context + offset, rank: c.rank,
		group: c.group, peers: c.peers, peerBase: c.peerBase, coll: c.coll, owner: c.owner,
	}, c.ctx, c.cancel, c.merged}
}
