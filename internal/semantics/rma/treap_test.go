package rma

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestPieceTreeFindsWhatAScanFinds(t *testing.T) {
	var tree *treap
	var byEnd [300]*attachment
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		if end := random.IntN(len(byEnd)); byEnd[end] == nil {
			byEnd[end] = &attachment{offset: end}
			tree = tree.with(byEnd[end], uint64(end))
		} else {
			tree, byEnd[end] = tree.without(uint64(end)), nil
		}
		var want *attachment
		at := random.IntN(len(byEnd))
		if i := slices.IndexFunc(byEnd[at+1:], func(p *attachment) bool { return p != nil }); i >= 0 {
			want = byEnd[at+1+i]
		}
		if got := tree.after(uint64(at)); got != want {
			t.Fatalf("after %d comes %v, want %v", at, got, want)
		}
	}
}

func (t *treap) depth() int {
	if t == nil {
		return 0
	}
	return 1 + max(t.left.depth(), t.right.depth())
}

func TestPieceTreeStaysShallow(t *testing.T) {
	var tree *treap
	for end := range uint64(50_000) {
		tree = tree.with(nil, end)
	}
	if depth := tree.depth(); depth > 200 { // about 40 is usual
		t.Errorf("its depth is %d", depth)
	}
}
