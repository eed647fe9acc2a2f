package core

import (
	"errors"
	"testing"

	"github.com/mpjgo/mpj/internal/base/topo"
	"github.com/mpjgo/mpj/internal/semantics/coll"
	"github.com/mpjgo/mpj/smpdev"
	"github.com/mpjgo/mpj/xdev"
)

// alone runs body as the one rank of a job.
func alone(t *testing.T, body func(c *Comm)) {
	t.Helper()
	p, err := xdev.Open(&xdev.Job{Starts: []int{0, 1}}, smpdev.Open)
	if err != nil {
		t.Fatal(err)
	}
	defer p.Close()
	if err := (&Rank{Endpoint: p.Endpoint(0)}).Run(func(c *Comm) error { body(c); return nil }); err != nil {
		t.Fatal(err)
	}
}

// twoRanks returns the world at both ranks of a job, of which the first has the observers.
// A test makes the calls of both on its own goroutine, and so fixes their order.
func twoRanks(t *testing.T, observers ...Observer) (a, b *Comm) {
	t.Helper()
	p, err := xdev.Open(&xdev.Job{Starts: []int{0, 2}, EagerLimit: 1 << 10, Budget: 1 << 20}, smpdev.Open)
	must(t, err)
	t.Cleanup(func() { p.Close() })
	first, second := &Rank{Endpoint: p.Endpoint(0)}, &Rank{Endpoint: p.Endpoint(1)}
	for _, o := range observers {
		first.Attach(o)
	}
	world := func() *topo.Group { return topo.Range(2) }
	return first.join(coll.WorldContext, world, 0), second.join(coll.WorldContext, world, 0)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Errorf("got error %v, want %v", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// sending and receiving describe a transfer of words.
func sending(m Mode, peer, tag int, words ...int64) *Transfer {
	return wordTransfer(Call{"Send to", peer, tag}, m, words)
}

func receiving(peer, tag int, into []int64) *Transfer {
	return wordTransfer(Call{"Recv from", peer, tag}, Receiving, into)
}

func apart(_, _ xdev.Buffer) (bool, error) { return false, nil }
