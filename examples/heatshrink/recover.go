package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/mpjgo/mpj/mpi"
)

// A snapshot is one rank's part of the field after some steps. It never changes once a round has made it.
type snapshot struct {
	step int
	own  []row // nil before the first round
	copy []row // the previous rank's own

	// Of the whole field, after the last step.
	distance float64
	checksum uint64
}

// solve runs rounds until the last step is agreed on. It returns the survivors and their last snapshot.
func solve(c *mpi.Comm, s settings) (*mpi.Comm, snapshot, error) {
	var saved snapshot
	for shrunk := false; ; {
		next, err := round(c, s, saved, shrunk)
		if errors.Is(err, mpi.ErrProcFailed) || errors.Is(err, mpi.ErrRevoked) {
			if err := c.Revoke(); err != nil { // others may be waiting for this rank
				return nil, saved, err
			}
		} else if err != nil {
			return nil, saved, err
		}

		// A round can fail at some ranks only, so they settle on one outcome.
		worked, err := c.Agree(err == nil)
		if err != nil && !errors.Is(err, mpi.ErrProcFailed) {
			return nil, saved, err
		}
		if shrunk = !worked || err != nil; shrunk {
			s.passed("shrink", saved.step)
			if c, err = c.Shrink(); err != nil {
				return nil, saved, err
			}
			if c.Rank() == 0 {
				fmt.Fprintf(c.Stdout(), "%d ranks go back to step %d\n", c.Size(), saved.step)
			}
		} else if saved = next; saved.step == s.steps {
			return c, saved, nil
		}
	}
}

// round returns the snapshot that follows saved. The first round, and one after a
// death, take no step: some rows have no copy then, and making one comes first.
func round(c *mpi.Comm, s settings, saved snapshot, shrunk bool) (next snapshot, err error) {
	next.step = saved.step
	switch {
	case saved.own == nil:
		next.own = initialStrip(s.n, c.Rank(), c.Size())
	case shrunk:
		s.passed("deal", saved.step)
		next.own, err = deal(c, s.n, slices.Concat(saved.own, saved.copy))
	default:
		next.step += min(s.every, s.steps-saved.step)
		next.own, err = advance(c, saved.own, saved.step, next.step, s.passed)
	}
	if err != nil {
		return next, err
	}

	s.passed("copy", next.step)
	sent := mpi.IsendValue(c, next.own, (c.Rank()+1)%c.Size(), tagCopy)
	next.copy, _, err = mpi.RecvValue[[]row](c, (c.Rank()+c.Size()-1)%c.Size(), tagCopy)
	if err = errors.Join(err, mpi.WaitAll(sent)); err == nil && next.step == s.steps {
		next.distance, next.checksum, err = measure(c, next.own, next.step)
	}
	s.passed("agree", next.step)
	return next, err
}

// deal sends each row that this rank holds to its new owner, and returns this rank's new strip.
func deal(c *mpi.Comm, n int, held []row) ([]row, error) {
	parts := make([][]row, c.Size())
	for _, r := range held {
		owner := ownerOf(r.Index, n, c.Size())
		parts[owner] = append(parts[owner], r)
	}
	parts, err := mpi.AlltoallValue(c, parts)
	if err != nil {
		return nil, err
	}
	// Most rows come twice: from their old owner, and as the copy.
	strip := slices.Concat(parts...)
	slices.SortFunc(strip, func(a, b row) int { return a.Index - b.Index })
	strip = slices.CompactFunc(strip, func(a, b row) bool { return a.Index == b.Index })
	found, err := mpi.AllreduceOne(c, len(strip), mpi.Sum)
	if err == nil && found < n {
		err = fmt.Errorf("%d rows are lost, since a rank and the holder of its copy have both died", n-found)
	}
	return strip, err
}
