package core_test

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/semantics/core"
	"github.com/mpjgo/mpj/mpi"
	"github.com/mpjgo/mpj/mpi/mpitest"
)

type printsAlike int

func (printsAlike) String() string { return "alike" }

func TestAStepFailsAtAllRanksOrAtNone(t *testing.T) {
	mpitest.RunConfig(t, mpi.Config{NP: 4, Check: true}, func(world *mpi.Comm) error {
		c, rank := (*core.Comm)(world), world.Rank()
		want := func(err, cause error, text string) {
			if !errors.Is(err, cause) || !strings.Contains(fmt.Sprint(err), text) {
				t.Errorf("rank %d got %v, want %v with %q", rank, err, cause, text)
			}
		}
		up, down := int64(rank), int64(-5-rank)
		want(c.Reach(core.Step{Name: "A", Terms: []core.Term{core.Same("n", 1)}, Greatest: []*int64{&up, &down}}, nil), nil, "")
		if up != 3 || down != -5 {
			t.Errorf("the greatest are %d and %d", up, down)
		}

		// An error outweighs a difference, and a rank's own outweighs the lowest rank's.
		own := []error{1: core.ErrTag, 3: io.EOF}[rank]
		if err := c.AllOrNone("A", own, core.Same("n", rank)); own != nil {
			want(err, own, "")
		} else {
			want(err, core.ErrTag, "rank 1 failed: invalid tag")
		}

		want(c.AllOrNone("A", nil, core.Same("m", 7), core.Same("n", rank/2)), mpi.ErrMismatch, "n is 0 on rank 0 and 1 on rank 2")
		want(c.AllOrNone("A", nil, core.Same("n", printsAlike(rank)).Or(mpi.ErrType)), mpi.ErrType, "n is alike")
		want(c.Reach(core.Step{Name: "AAAB"[rank : rank+1], Who: fmt.Sprint("PE ", 10+rank)}, nil), mpi.ErrMismatch, "PE 10 called A and PE 13 B")

		// Rank 3 must not name the others' difference by its own term.
		text := []string{"n is 0", "n is 0", "n is 0", "rank 3 B"}[rank]
		want(c.AllOrNone("AAAB"[rank:rank+1], nil, core.Same("nnnm"[rank:rank+1], rank)), mpi.ErrMismatch, text)

		got, err := core.FromFirst(c, "A", func() (string, error) { return fmt.Sprint("from ", rank), nil })
		if want(err, nil, ""); got != "from 0" {
			t.Errorf("rank %d got %q", rank, got)
		}
		_, err = core.FromFirst(c, "A", func() ([]byte, error) { return nil, fs.ErrExist })
		want(err, fs.ErrExist, "")
		return nil
	})
}
