package main

import (
	"testing"

	"github.com/mpjgo/mpj/internal/testenv/programs"
	"github.com/mpjgo/mpj/mpi"
)

func with(n int) func(*mpi.Comm) error {
	return func(world *mpi.Comm) error { return run(world, n) }
}

func TestProduct(t *testing.T) {
	programs.OnEveryDevice(t, 1, with(70), "70 x 70 product on a 1 x 1 grid of ranks: verified")
	programs.OnEveryDevice(t, 6, with(101), "101 x 101 product on a 3 x 2 grid of ranks: verified")
}

func TestMoreRanksThanRows(t *testing.T) {
	programs.OnEveryDevice(t, 5, with(2), "2 x 2 product on a 5 x 1 grid of ranks: verified")
}

func TestVerifyFindsAWrongEntry(t *testing.T) {
	const n = 9
	c := newBlock(span{2, 5}, span{4, 9}, func(i, j int) (sum float64) {
		for k := range n {
			sum += entryA(i, k) * entryB(k, j)
		}
		return sum
	})
	if !verify(c, n) {
		t.Fatal("the right product is refused")
	}
	for i := range c.data {
		c.data[i]++
		if verify(c, n) {
			t.Errorf("a wrong entry %d is accepted", i)
		}
		c.data[i]--
	}
}

func TestBadOrder(t *testing.T) {
	programs.Fails(t, with(0), "-n is 0")
	programs.Fails(t, with(maxOrder+1), "it must be from 1 to")
}
