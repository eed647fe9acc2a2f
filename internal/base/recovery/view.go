package recovery

import (
	"slices"
	"sync"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
)

// Endpoints are the matching engines of a process's ranks, as a View drives them.
type Endpoints interface {
	// Suspect makes the ranks ask [View.Fails] about a communicator from now on. It takes no lock.
	Suspect(context uint64)
	// Sweep ends the waiting requests and refuses the waiting messages that now fail.
	Sweep()
	// Revoke revokes a communicator at one rank.
	Revoke(rank int, context uint64)
	// Kill fails every call of a rank.
	Kill(rank int)
}

// A View is what one process has heard from the authority.
type View struct {
	table     *topo.Table
	endpoints Endpoints

	// These are set before the device is open.
	survives bool
	post     func(Request)
	drops    []func(process int)
	prepare  func()
	meets    []func(Arrival, *sync.WaitGroup) []byte

	admitted chan *Decision
	lastMet  chan struct{} // closed once the last introduction is answered; only applyAll uses it

	changed wait.Signal // an event has been applied

	// mu guards the rest. It may be taken under an endpoint's lock, and no other is taken under it.
	mu        sync.Mutex
	inbox     []Event
	applying  bool        // a goroutine is emptying inbox
	dead      []int       // the dead ranks, in the order of their deaths
	deaths    map[int]int // by dead rank: its index in dead
	comms     map[uint64]*comm
	revoked   map[uint64]bool // false from the request until the authority's event
	rounds    map[Round]*outcome
	recovered map[int]map[int]bool // by local rank: the dead ranks that it acknowledged or shrank away
	refusals  []refusal
	closed    error
}

// A comm is a communicator that has members in this process.
type comm struct {
	group     *topo.Group // whose deaths concern it; nil if only the authority has spoken of it
	users     int         // local ranks that have it
	whole     bool        // see View.NeedAll
	lastDeath int         // 1 + the index of its latest death, or 0 if no member is dead
	acked     map[int]int // by local rank, as in a Vote
}

// NewView returns the view of a process in whose job all ranks are alive.
func NewView(table *topo.Table, endpoints Endpoints) *View {
	return &View{
		table: table, endpoints: endpoints, admitted: make(chan *Decision, 1),
		deaths: map[int]int{}, comms: map[uint64]*comm{}, revoked: map[uint64]bool{}, rounds: map[Round]*outcome{},
		recovered: map[int]map[int]bool{},
	}
}

// Connect gives v its way to the authority. post must not block. survives says whether ranks can die.
func (v *View) Connect(survives bool, post func(Request)) { v.survives, v.post = survives, post }

// Survives reports whether the job goes on after a death.
func (v *View) Survives() bool { return v.survives }

// OnDeath has drop called for each other process that dies, once the ranks know of it.
// A device calls it while it opens, and its drop ends every transfer with that process.
func (v *View) OnDeath(drop func(process int)) { v.drops = append(v.drops, drop) }

// Deliver takes the authority's next event. It does not block.
func (v *View) Deliver(e Event) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.inbox = append(v.inbox, e); !v.applying {
		v.applying = true
		go v.applyAll()
	}
}

func (v *View) applyAll() {
	for {
		v.mu.Lock()
		events := v.inbox
		v.inbox, v.applying = nil, len(events) > 0
		v.mu.Unlock()
		if len(events) == 0 {
			return
		}
		for _, e := range events {
			v.apply(e)
		}
	}
}

func (v *View) apply(e Event) {
	if e.Growth != nil {
		v.applyGrowth(e.Growth)
	}
	switch {
	case e.Death != nil:
		v.applyDeath(e.Death)
	case e.Damaged != nil:
		v.applyDamage(e.Damaged)
	case e.Revoke != nil:
		v.applyRevocation(e.Revoke)
	case e.Decision != nil:
		v.applyDecision(e.Decision)
	}
}

// applyDeath records a death for all local ranks at once, and only then ends requests.
// So a rank whose call fails finds the death in Failed.
func (v *View) applyDeath(d *Death) {
	damaged := map[uint64]*topo.Group{}
	v.mu.Lock()
	for _, rank := range d.Ranks {
		v.deaths[rank], v.dead = len(v.dead), append(v.dead, rank)
	}
	for context, c := range v.comms {
		if sound := c.lastDeath == 0; v.markLocked(context, c, d.Ranks) && sound {
			damaged[context] = c.group
		}
	}
	v.mu.Unlock()
	for _, rank := range d.Ranks {
		if v.table.Distance(rank) == topo.Heap {
			v.endpoints.Kill(rank)
		}
	}
	v.sweep()
	v.changed.Notify()
	for context, group := range damaged {
		if context != 0 { // every rank has the world
			v.post(Request{Damaged: &Notice{context, RunsOf(group)}})
		}
	}
	for _, process := range d.Processes {
		if v.table.MarkDead(process); process != v.table.Self() {
			for _, drop := range v.drops {
				drop(process)
			}
		}
	}
}

// markLocked notes which of the given dead ranks are in c, and reports whether any is.
func (v *View) markLocked(context uint64, c *comm, ranks []int) bool {
	for i := len(ranks) - 1; i >= 0 && c.group != nil; i-- {
		if _, member := c.group.Index(ranks[i]); member {
			c.lastDeath = v.deaths[ranks[i]] + 1
			v.endpoints.Suspect(context)
			return true
		}
	}
	return false
}

func (v *View) applyDamage(n *Notice) {
	concerned := false
	for range n.Members.within(v.table.LocalRanks()) {
		concerned = true
	}
	v.mu.Lock()
	if concerned = concerned && v.comms[n.Context] == nil; concerned {
		v.comms[n.Context] = &comm{lastDeath: len(v.dead)}
		v.endpoints.Suspect(n.Context)
	}
	v.mu.Unlock()
	if concerned {
		v.sweep()
	}
}

// Register says that a local rank has a communicator, until it calls Unregister.
func (v *View) Register(context uint64, group *topo.Group) {
	v.mu.Lock()
	c := v.comms[context]
	if c == nil {
		c = new(comm)
		v.comms[context] = c
	}
	damaged := false
	if c.users++; c.group == nil {
		c.group = group
		damaged = v.markLocked(context, c, v.dead)
	}
	v.mu.Unlock()
	if damaged {
		v.sweep()
	}
}

// Unregister undoes Register. A damaged communicator stays known, so that its late messages are refused.
func (v *View) Unregister(context uint64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	c := v.comms[context]
	if c.users--; c.users == 0 && c.lastDeath == 0 {
		delete(v.comms, context)
	} else if c.users == 0 {
		c.group, c.acked = nil, nil
	}
}

// NeedAll makes a death in group, which has all the members of a registered
// communicator, fail every call on that. Each member calls it before it sends anything.
func (v *View) NeedAll(context uint64, group *topo.Group) {
	v.mu.Lock()
	c := v.comms[context]
	damaged := false
	if !c.whole {
		c.whole, c.group = true, group
		damaged = v.markLocked(context, c, v.dead)
	}
	v.mu.Unlock()
	if damaged {
		v.sweep()
	}
}

// What Fails takes in place of a peer.
const (
	// AllMembers stands for a collective, or other work that needs every member.
	AllMembers = -1
	// NoPeer stands for a point-to-point message that has already arrived.
	NoPeer = -2
)

// Fails reports whether a death stops rank's transfer with peer on a communicator.
// A negative peer other than the constants above is any source.
func (v *View) Fails(rank int, context uint64, peer int) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.failsLocked(rank, context, peer)
}

func (v *View) failsLocked(rank int, context uint64, peer int) bool {
	c := v.comms[context]
	switch {
	case c == nil || c.lastDeath == 0:
		return false
	case c.whole || peer == AllMembers:
		return true
	case peer < 0:
		return peer != NoPeer && c.acked[rank] < c.lastDeath
	}
	_, dead := v.deaths[peer]
	return dead
}

// Failed returns the dead members of a group, in the order of their deaths.
func (v *View) Failed(group *topo.Group) []int {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.failedLocked(group)
}

func (v *View) failedLocked(group *topo.Group) []int {
	return slices.DeleteFunc(slices.Clone(v.dead), func(rank int) bool {
		_, member := group.Index(rank)
		return !member
	})
}

// Ack is Failed, and acknowledges those deaths for a rank on a communicator.
func (v *View) Ack(rank int, context uint64, group *topo.Group) []int {
	v.mu.Lock()
	defer v.mu.Unlock()
	if c := v.comms[context]; c != nil && c.lastDeath > 0 {
		if c.acked == nil {
			c.acked = map[int]int{}
		}
		c.acked[rank] = len(v.dead)
	}
	failed := v.failedLocked(group)
	v.recoverLocked(rank, failed)
	return failed
}

// A refusal is a send that its receiver refused because of a death that this process has yet to hear of.
type refusal struct {
	context uint64
	finish  func()
}

// AfterDeath calls finish once a member of a communicator is known to be dead, or
// the process has ended. A device uses it to hold back a send that was refused.
func (v *View) AfterDeath(context uint64, finish func()) {
	v.mu.Lock()
	v.refusals = append(v.refusals, refusal{context, finish})
	v.mu.Unlock()
	v.finishRefusals()
}

func (v *View) sweep() {
	v.endpoints.Sweep()
	v.finishRefusals()
}

func (v *View) finishRefusals() {
	var due []func()
	v.mu.Lock()
	v.refusals = slices.DeleteFunc(v.refusals, func(r refusal) bool {
		if c := v.comms[r.context]; c != nil && c.lastDeath == 0 && v.closed == nil {
			return false
		}
		due = append(due, r.finish)
		return true
	})
	v.mu.Unlock()
	for _, finish := range due {
		finish()
	}
}

// Close ends every wait for the authority with err, since the process has failed or ended.
func (v *View) Close(err error) {
	v.mu.Lock()
	v.closed = err
	v.mu.Unlock()
	v.finishRefusals()
	v.changed.Notify()
}
