package fileio

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/mpjgo/mpj/internal/base/errwire"
	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/xdev"
)

// A scope is a function of the program that all ranks of a communicator run, and from which
// any may return early: the one that checkpoint.Save calls.
//
// Before each collective call on a file in its folder, a rank asks the arbiter, a goroutine of rank 0.
// That lets the call begin once all its members have asked, and refuses it once a rank has failed.
// So no rank enters such a call that another has skipped, and the program's communicators stay usable.
//
// No other call can ask, since it may begin before the scope at some ranks and within it at others.
// A rank that is stranded in one is freed by a revocation (stranded.go).
type scope struct {
	parent    *core.Comm // the program's
	comm      *core.Comm // its own
	folder    string     // a name that is in the path of each of its files, and of no other
	goroutine string
	arbiter   sync.WaitGroup
	ended     bool // every rank has left

	tickets     atomic.Int64
	interrupted atomic.Bool // a call has failed because another rank left

	mu    sync.Mutex // guards files
	files map[*File]struct{}
}

const arrivalTag = 0

// RunScope runs body as a scope. It is collective. If body fails at any rank, each
// returns its own error or else that rank's. Files that body leaves open in the folder are closed.
//
// A communicator on which ranks wait for one that has failed is revoked. So is c if a rank skips a collective on it.
func RunScope(c *core.Comm, folder string, body func() error) error {
	comm, err := c.Split(0, 0)
	if err != nil {
		return err
	}
	comm.NeedAll(c)
	s := &scope{parent: c, comm: comm, folder: folder, goroutine: wait.GoroutineID(), files: map[*File]struct{}{}}
	defer s.free()
	// A rank whose Split failed could not revoke comm, so nobody may wait on that until all have it.
	if err := c.Barrier(); err != nil {
		return err
	}
	// The arbiter may revoke c, so every rank must be out of that Barrier first.
	if err := s.withContextOf(c).Barrier(); err != nil {
		return err
	}
	defer c.Coll().Count()()
	if c.Rank() == 0 {
		s.arbiter.Go(s.arbitrate)
	}
	own := s.run(body)
	end := arrival{Blocking: true, Blame: s.blameFor(own)}
	if own != nil {
		end.Err = errwire.Of(fmt.Errorf("rank %d failed: %w", c.Rank(), own))
	}
	verdict, err := s.ask(c, end)
	if s.ended = err == nil; verdict.Err == nil || own != nil && (end.Blame == thisRank || bytes.Equal(verdict.Err.Text, end.Err.Text)) {
		return cmp.Or(own, err)
	}
	return verdict.Err
}

func (s *scope) blameFor(err error) blame {
	switch {
	case s.interrupted.Load():
		return anotherRank
	case errors.Is(err, xdev.ErrMismatch) || errors.Is(err, xdev.ErrRevoked) || s.parent.Owner().Endpoint.Check(s.parent.ID()) != nil:
		return anyRank
	}
	return thisRank
}

// run runs body, while the rank's calls can find s as an attribute of Self.
func (s *scope) run(body func() error) (err error) {
	self, isThis := s.comm.Owner().Self(), func(a core.Attribute) bool { return a == s }
	_ = self.ReplaceAttribute(isThis, s) // only Deleted could fail it
	defer func() {
		_ = self.ReplaceAttribute(isThis, nil)
		err = cmp.Or(err, s.closeFiles())
	}()
	defer s.reportProgress()()
	return body()
}

// Copied keeps s from a duplicate of Self.
func (*scope) Copied(*core.Comm) (core.Attribute, error) { return nil, nil }

// Deleted does nothing.
func (*scope) Deleted(*core.Comm) error { return nil }

func (s *scope) free() {
	if !s.ended {
		s.comm.Coll().Revoke()
	}
	s.arbiter.Wait()
	_ = s.comm.Free() // it has no attribute whose deletion could fail
}

// scopeOf returns the innermost scope that covers a call on c that names a file, or nil.
func scopeOf(c *core.Comm, name string) (innermost *scope) {
	c.Owner().Self().Attribute(func(a core.Attribute) bool {
		if s, ok := a.(*scope); ok && s.holds(name) && s.hasAllOf(c) {
			innermost = s
		}
		return false
	})
	return innermost
}

func (s *scope) holds(name string) bool { return strings.Contains(name, s.folder) }

func (s *scope) hasAllOf(c *core.Comm) bool {
	all := s.comm.Group()
	return c.Group() == all || !slices.ContainsFunc(c.Group().Ranks(), func(rank int) bool { return core.IndexIn(all, rank) == core.Undefined })
}

// Enter comes first in a collective call on c that names a file. In a scope's folder, it waits for c's
// other ranks. It returns the cause, at all that have come, if the call cannot take place.
func Enter(c *core.Comm, name string) error {
	if c.Intra() != nil {
		return nil //nolint:nilerr // the call itself says what is wrong with c
	}
	err := c.UsableUnmixed()
	if err == nil {
		_, err = scopeOf(c, name).enter(c, false)
	}
	return err
}

// enter reports whether a call on c may begin. s may be nil. Only Close is refused without a cause.
func (s *scope) enter(c *core.Comm, closing bool) (admitted bool, err error) {
	if s == nil || c.Size() == 1 {
		return true, nil
	}
	a, err := s.ask(c, arrival{Comm: c.ID(), Members: c.Size(), Closing: closing, Blocking: s.goroutine == wait.GoroutineID()})
	switch {
	case err != nil:
		c.Coll().Revoke() // other ranks may have been admitted
		return false, err
	case a.Err != nil:
		s.interrupted.Store(true)
		return false, a.Err
	}
	return !a.Alone, nil
}

// withContextOf returns the scope's communicator, bound to c's context.Context.
func (s *scope) withContextOf(c *core.Comm) *core.Comm {
	if c.Cancel() == nil {
		return s.comm
	}
	return s.comm.WithContext(c.Context())
}

// ask sends an arrival, and waits for the answer for as long as c's context allows.
func (s *scope) ask(c *core.Comm, v arrival) (a answer, err error) {
	comm := s.withContextOf(c)
	v.Ticket = arrivalTag + 1 + int(s.tickets.Add(1)%(1<<30))
	v.Begun = s.parent.Coll().Begun()
	if err = sendJSON(comm, 0, arrivalTag, v); err == nil {
		_, err = receiveJSON(comm, 0, v.Ticket, &a)
	}
	if err != nil {
		s.comm.Coll().Revoke()
	}
	return a, err
}

// arbitrate serves the ranks until all have left, or the scope's communicator fails.
func (s *scope) arbitrate() {
	var err error
	a := arbiter{size: s.comm.Size(), waiting: map[uint64][]arrival{}, reply: func(to arrival, with answer) {
		err = cmp.Or(err, sendJSON(s.comm, to.rank, to.Ticket, with))
	}}
	a.stranded = newStranded(s.parent.Group(), s.parent.ID(), s.parent.Coll().Revoke, func(context uint64) {
		// The members are not known here. No other communicator in the job has that context.
		e := s.parent.Owner().Endpoint
		e.Revoke(context, topo.Range(slices.Max(e.Process().Table().Starts())).Ranks())
	})
	defer a.stranded.stop()
	for err == nil && !a.done() {
		var v arrival
		if v.rank, err = receiveJSON(s.comm, core.AnySource, arrivalTag, &v); err == nil {
			a.arrive(v)
		}
	}
	if err != nil {
		s.comm.Coll().Revoke()
	}
}

func sendJSON(c *core.Comm, to, tag int, v any) error {
	data, _ := json.Marshal(v) // of numbers and bytes
	_, err := c.Do(message(core.Standard, to, tag, xdev.Contiguous(data)))
	return core.CauseOf(err)
}

func receiveJSON(c *core.Comm, from, tag int, v any) (source int, err error) {
	var data []byte
	t := message(core.Receiving, from, tag, xdev.Buffer{})
	t.Grow = func(size int) []byte {
		data = make([]byte, size)
		return data
	}
	status, err := c.Do(t)
	if err != nil {
		return 0, core.CauseOf(err)
	}
	return status.Source, json.Unmarshal(data, v)
}

// track adds f to the open files of s's folder, or removes it if it is closed. s may be nil.
func (s *scope) track(f *File) {
	if s == nil || !s.holds(f.name) {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.closed.Load() {
		delete(s.files, f)
	} else {
		s.files[f] = struct{}{}
	}
}

// closeFiles closes what this rank has left open in the folder.
func (s *scope) closeFiles() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for f := range s.files {
		if !f.busy.Swap(true) { // or else a goroutine that outlives the scope is using it
			err = cmp.Or(err, f.closeAlone())
		}
	}
	return err
}
