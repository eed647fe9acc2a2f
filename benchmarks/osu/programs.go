package main

import (
	"time"

	"github.com/mpjgo/mpj/mpi"
)

// Each of these cases is a step of a whole program, and reports the time that a rank spends in its
// communication. With "_litter" after the name, it also makes garbage, beside a heap that stays.
func init() {
	for name, program := range map[string]func(*trial, *stopwatch) (func(i int) error, error){
		"halo3d": halo3d, "transpose": transpose, "samplesort": sampleSort, "gradients": gradients,
	} {
		for suffix, lifetime := range map[string]int{"": 0, "_litter": 100_000} {
			kinds[name+suffix] = kind{"us", 2, func(t *trial) (float64, error) {
				watch, heap := newStopwatch(), litter{kept: make([]*scrap, lifetime)}
				step, err := program(t, watch)
				if err != nil {
					return 0, err
				}
				return t.timeCommunication(watch, func(i int) error { heap.renew(); return step(i) })
			}}
		}
	}
}

// A stopwatch adds up the time that a rank communicates.
type stopwatch struct {
	epoch time.Time
	total time.Duration
}

func newStopwatch() *stopwatch { return &stopwatch{epoch: time.Now()} }

func (w *stopwatch) start() { w.total -= time.Since(w.epoch) }
func (w *stopwatch) stop()  { w.total += time.Since(w.epoch) }

// timeCommunication returns the microseconds that the stopwatch runs in a step, on average over the ranks.
func (t *trial) timeCommunication(w *stopwatch, step func(i int) error) (float64, error) {
	steps := 0
	_, err := t.time(func(i int, _ bool) error {
		err := step(i)
		if steps = i; i == 0 { // the first makes the connections
			w.total = 0
		}
		return err
	})
	if err != nil {
		return 0, err
	}
	return t.combine(w.total.Seconds()*1e6/float64(steps*t.ranks), mpi.Sum)
}

// A litter is small objects, of which each step replaces the oldest thousand.
type litter struct {
	kept   []*scrap
	oldest int
}

type scrap struct {
	_ *scrap
	_ [56]byte
}

func (l *litter) renew() {
	for range min(len(l.kept), 1000) {
		l.kept[l.oldest], l.oldest = new(scrap), (l.oldest+1)%len(l.kept)
	}
}
