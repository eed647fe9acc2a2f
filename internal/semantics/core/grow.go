package core

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/internal/base/recovery"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/xdev"
)

const (
	// maxChildren bounds one Spawn. Each child is a process, which is introduced to every other.
	maxChildren = 4096
	// maxCommand bounds the bytes of a Spawn's program and arguments, as systems do.
	maxCommand = 1 << 20
)

// ErrNoNewcomers is the cause when Grow or Spawn asks for processes that cannot be had.
var ErrNoNewcomers = errors.New("the processes cannot be had")

// Grow returns c with the newcomers that wait, once that makes atLeast ranks. It returns a cause.
func (c *Comm) Grow(atLeast int) (*Comm, error) { return c.GrowFor(0, atLeast) }

// GrowFor is Grow with an errand: a number that tells the newcomers what they are admitted for.
func (c *Comm) GrowFor(errand, atLeast int) (*Comm, error) {
	d, err := c.wish("Grow", recovery.Wish{AtLeast: max(atLeast, 0), Errand: errand})
	if err != nil {
		return nil, err
	}
	if d.Admission == nil {
		return c, nil
	}
	return c.owner.joinAdmitted(d), nil
}

// Spawn starts n children, and returns the intercommunicator to them. It returns a cause.
func (c *Comm) Spawn(n int, words []string) (*Comm, error) {
	command, size := &recovery.Command{Ranks: n}, 0
	for _, word := range words {
		command.Words, size = append(command.Words, []byte(word)), size+len(word)+1
	}
	switch {
	case n < 1:
		return nil, fmt.Errorf("%w: %d children: ask for at least 1", ErrArg, n)
	case n > maxChildren || size > maxCommand:
		return nil, fmt.Errorf("%w: the most is %d children, and %d bytes of arguments", xdev.ErrLimit, maxChildren, maxCommand)
	case words[0] == "" || slices.ContainsFunc(words, func(word string) bool { return strings.Contains(word, "\x00") }):
		return nil, fmt.Errorf("%w: name a program, such as os.Args[0] for this one, and give no word with a NUL", ErrArg)
	}
	d, err := c.wish("Spawn", recovery.Wish{Spawn: command})
	if err != nil {
		return nil, err
	}
	return c.owner.joinAdmitted(d), nil
}

// wish votes in a round of the authority's, and returns its decision. If c's context ends first, the round fails at every rank or at none.
func (c *Comm) wish(call string, w recovery.Wish) (*recovery.Decision, error) {
	if err := cmp.Or(c.UsableUnmixed(), c.Intra()); err != nil {
		return nil, err
	}
	round := recovery.Round{Context: c.context, Number: c.growths.Add(1), Growing: true}
	decision := c.view().Vote(recovery.Vote{Round: round, Rank: c.endpoint.Rank(), NewContext: coll.NewContext(c.endpoint), Wish: w}, c.coll.Group)
	decided := func() bool { return decision() != nil }
	err := c.awaitAuthority(call, c.cancel, decided)
	cancelled := errors.Is(err, xdev.ErrCancelled)
	if cancelled {
		c.view().Withdraw(round)
		err = c.awaitAuthority(call, nil, decided)
	}
	if err != nil {
		return nil, err
	}
	refusal := decision().Refusal
	if refusal == nil {
		return decision(), nil
	}
	cause, text := refusals[refusal.Reason], refusal.Text
	if refusal.Reason == recovery.Withdrawn && !cancelled {
		cause, text = ErrNoNewcomers, "the context of another rank has ended"
	}
	if text == "" {
		return nil, cause
	}
	return nil, fmt.Errorf("%w: %s", cause, text)
}

var refusals = map[recovery.Reason]error{
	recovery.MemberDead: xdev.ErrProcFailed, recovery.Revoked: xdev.ErrRevoked, recovery.Withdrawn: xdev.ErrCancelled,
	recovery.Mismatch: xdev.ErrMismatch, recovery.Unavailable: ErrNoNewcomers,
}

// joinAdmitted returns the communicator of those who voted and those whom they admitted. That of a Spawn has them as its two groups.
func (r *Rank) joinAdmitted(d *recovery.Decision) *Comm {
	a, boundary := d.Admission, 0
	for i := 0; i < len(a.Members) && a.Spawned; i++ {
		boundary += a.Members[i][1]
	}
	return r.join(d.NewContext, func() *topo.Group { return topo.NewGroup(slices.Concat(a.Members, a.Newcomers).Ranks()) }, boundary)
}

// newWorld returns the communicator that the rank's body starts with.
func (r *Rank) newWorld() *Comm {
	switch d := r.Admission; {
	case d == nil:
		size := r.Endpoint.Process().Job().Size()
		return r.join(coll.WorldContext, func() *topo.Group { return topo.Range(size) }, 0).backedBy(r.LibraryWorld)
	case d.Admission.Spawned:
		r.spawner = r.joinAdmitted(d)
		r.spawner.SetName("parent")
		children := d.Admission.Newcomers
		context := uint64(children[0][0]) * xdev.ContextsPerGroup // NewContext never returns this, since it counts from 1
		return r.join(context, func() *topo.Group { return topo.NewGroup(children.Ranks()) }, 0)
	}
	return r.joinAdmitted(r.Admission)
}

// IsNewcomer reports whether a Grow has admitted the rank.
func (r *Rank) IsNewcomer() bool { return r.Admission != nil && !r.Admission.Admission.Spawned }

// Errand returns what GrowFor was given, if c is the world of a newcomer that it has admitted, and otherwise 0.
func (c *Comm) Errand() int {
	if c.Usable() != nil || c.owner.Admission == nil || c.context != c.owner.worldContext {
		return 0
	}
	return c.owner.Admission.Admission.Errand
}

// Spawner returns a child's intercommunicator to the ranks that have spawned it, or nil.
func (r *Rank) Spawner() *Comm { return r.spawner }
