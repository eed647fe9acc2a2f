package xdev

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// Both searches must agree with a scan of a plain list, whichever indexes exist.
func TestQueueFindsWhatAScanFinds(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		exact := func() key { return key{random.Uint64N(2), random.IntN(4), random.IntN(6)} }
		pattern := func() key { return exact().as(shape(max(0, random.IntN(7)-3))) }
		envelope := func(k key) *Envelope { return &Envelope{Context: k.context, Source: int32(k.source), Tag: k.tag} }
		var q queue
		var model []*entry
		receives := seed%2 == 0
		for step := range 600 {
			if growing := step/100%2 == 0; random.IntN(4) > 0 == growing {
				e := &entry{Envelope: *envelope(exact())}
				if receives {
					e.Envelope = *envelope(pattern())
				}
				q.push(e)
				model = append(model, e)
				continue
			}
			var got *entry
			var at int
			if receives {
				k := envelope(exact())
				got, at = q.findReceive(k), slices.IndexFunc(model, func(e *entry) bool { return e.matches(k) })
			} else {
				k := envelope(pattern())
				got, at = q.findMessage(k), slices.IndexFunc(model, func(e *entry) bool { return k.matches(&e.Envelope) })
			}
			if slices.Index(model, got) != at {
				t.Fatalf("seed %d, step %d: found entry %d, want %d", seed, step, slices.Index(model, got), at)
			}
			if at < 0 && len(model) > 0 { // a cancellation, from anywhere
				at = random.IntN(len(model))
			}
			if at >= 0 {
				q.remove(model[at])
				model = slices.Delete(model, at, at+1)
			}
		}
	}
}
