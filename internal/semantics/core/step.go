package core

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"

	"github.com/mpjgo/mpj/internal/base/errwire"
	"github.com/mpjgo/mpj/xdev"
)

// This file makes a step of a collective call fail at all ranks or at none. Its functions return causes.

// A Step is a point in a collective call that all ranks must reach with the same terms.
type Step struct {
	Name  string
	Terms []Term
	// Greatest are set to their greatest over the ranks, at no further cost. There are at most maxGreatest.
	Greatest []*int64
	// Who names the caller in the others' errors. The default is its rank in the job.
	Who string
}

const maxGreatest = 3

// A Term is an argument that must be the same at every rank.
type Term struct {
	name  string
	key   string // what is compared: two values may print alike, and one may print differently in two processes
	value any    // what errors show
	cause error
}

// Same returns the term that has a name, such as "the length", and this rank's value.
func Same[T any](name string, value T) Term {
	return Term{name: name, key: fmt.Sprintf("%#v", value), value: value}
}

// Or makes a difference in t match cause, as well as ErrMismatch.
func (t Term) Or(cause error) Term {
	t.cause = cause
	return t
}

// AllOrNone is Reach for a step that has only a name and terms.
func (c *Comm) AllOrNone(name string, own error, terms ...Term) error {
	return c.Reach(Step{Name: name, Terms: terms}, own)
}

// Reach waits for every rank to reach a step, and fails at all of them or at none. It returns own if that is not nil, or
// else the error of the lowest rank that has one. If none has, it returns ErrMismatch unless all gave the same name and terms.
//
// Success takes one Allreduce. Only its failure, as when a rank dies, may be seen by some ranks alone.
func (c *Comm) Reach(s Step, own error) error {
	if err := c.Intra(); err != nil {
		return err
	}
	// Every step sends as many words, so that ranks at different steps still meet.
	// The greatest complement of the digest is the complement of the least digest.
	digest := s.digest()
	words := [3 + maxGreatest]int64{digest, ^digest, c.bidIf(own != nil)}
	for i, v := range s.Greatest {
		words[3+i] = *v
	}
	if err := c.Greatest(words[:]); err != nil {
		if errors.Is(err, xdev.ErrProcFailed) && errors.Is(own, xdev.ErrMismatch) {
			return err // a rank that heard of the death first may have undone its part, as by removing a new file
		}
		return cmp.Or(own, err)
	}
	for i, v := range s.Greatest {
		*v = words[3+i]
	}
	if words[2] == 0 && words[0] == ^words[1] {
		return nil
	}
	mine := stance{Who: cmp.Or(s.Who, fmt.Sprint("rank ", c.endpoint.Rank())), Name: s.Name, Digest: digest, Err: errwire.Of(own)}
	for _, t := range s.Terms {
		mine.Keys, mine.Values = append(mine.Keys, t.key), append(mine.Values, fmt.Sprint(t.value))
	}
	if words[2] == 0 {
		return c.explainMismatch(s.Terms, mine)
	}
	failed, err := c.stanceOf(c.lowestBidder(words[2]), mine)
	if own != nil || err != nil {
		return cmp.Or(own, err)
	}
	return fmt.Errorf("%s failed: %w", failed.Who, failed.Err)
}

// FromFirst is a step in which rank 0 does some work, whose result all ranks get.
func FromFirst[T string | []byte](c *Comm, name string, work func() (T, error)) (result T, err error) {
	if c.Intra() == nil && c.Rank() == 0 {
		result, err = work()
	}
	if err := c.AllOrNone(name, err); err != nil {
		return result[:0], err
	}
	data, err := c.BcastBytes([]byte(result), 0)
	return T(data), err
}

func (s *Step) digest() int64 {
	h := fnv.New64a()
	h.Write([]byte(s.Name))
	for _, t := range s.Terms {
		h.Write([]byte("\x00" + t.key))
	}
	return int64(h.Sum64())
}

// bidIf returns 0, or else a word that is the greater the lower the rank is.
func (c *Comm) bidIf(bids bool) int64 {
	if !bids {
		return 0
	}
	return int64(c.Size() - c.Rank())
}

func (c *Comm) lowestBidder(greatestBid int64) int { return c.Size() - int(greatestBid) }

// A stance is what one rank brought to a step that has failed.
type stance struct {
	Who, Name    string
	Keys, Values []string // of its terms
	Digest       int64
	Err          *errwire.Error
}

// stanceOf gives every rank the stance of one.
func (c *Comm) stanceOf(rank int, mine stance) (s stance, err error) {
	data, _ := json.Marshal(mine) // of plain data
	if data, err = c.BcastBytes(data, rank); err == nil {
		err = json.Unmarshal(data, &s)
	}
	return s, err
}

// explainMismatch returns how rank 0 differs from the lowest rank that does.
func (c *Comm) explainMismatch(terms []Term, mine stance) error {
	first, err := c.stanceOf(0, mine)
	if err != nil {
		return err
	}
	bid := []int64{c.bidIf(mine.Digest != first.Digest)}
	if err := c.Greatest(bid); err != nil {
		return err
	}
	other, err := c.stanceOf(c.lowestBidder(bid[0]), mine)
	if err != nil {
		return err
	}
	if other.Name == first.Name && mine.Name != first.Name {
		other = mine // this rank's terms are those of another call
	}
	for i, t := range terms[:min(len(terms), len(first.Values), len(other.Values))] {
		if other.Name != first.Name || first.Keys[i] == other.Keys[i] {
			continue
		}
		cause := xdev.ErrMismatch
		if t.cause != nil {
			cause = fmt.Errorf("%w: %w", cause, t.cause)
		}
		return fmt.Errorf("%w: %s is %s on %s and %s on %s; give the same everywhere", cause, t.name, first.Values[i], first.Who, other.Values[i], other.Who)
	}
	return fmt.Errorf("%w: %s called %s and %s %s", xdev.ErrMismatch, first.Who, first.Name, other.Who, other.Name)
}
