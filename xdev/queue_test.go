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
		var q queue
		var model []*entry
		receives := seed%2 == 0
		for step := range 600 {
			if growing := step/100%2 == 0; random.IntN(4) > 0 == growing {
				e := &entry{key: exact()}
				if receives {
					e.key = pattern()
				}
				q.push(e)
				model = append(model, e)
				continue
			}
			var got *entry
			var at int
			if receives {
				k := exact()
				got, at = q.findReceive(k), slices.IndexFunc(model, func(e *entry) bool { return e.key.matches(k) })
			} else {
				k := pattern()
				got, at = q.findMessage(k), slices.IndexFunc(model, func(e *entry) bool { return k.matches(e.key) })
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

type refusal struct{ err error }

func (*refusal) Fetch(*Request)     {}
func (r *refusal) Refuse(err error) { r.err = err }

func TestOneMessageTooManyIsRefused(t *testing.T) {
	var e Endpoint
	var last, extra refusal
	e.unexpected.len = maxPending - 1
	e.Arrive(&Message{Payload: &last})
	e.Arrive(&Message{Payload: &extra})
	if last.err != nil || extra.err != ErrTooManyPending { //nolint:errorlint // it must be this very error, which the wire protocol has a code for
		t.Errorf("the last allowed message got %v, and the next %v", last.err, extra.err)
	}
}
