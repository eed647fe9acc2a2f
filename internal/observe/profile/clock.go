package profile

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/mpjgo/mpj/internal/observe/trace"
)

const (
	// firstPeriod is the stretch of time from which only the best sample is kept. It doubles whenever there are maxSamples.
	firstPeriod = int64(4 * time.Second)
	maxSamples  = 512
	// tolerance is how many times the best sample's error a usable one may have.
	tolerance = 3
	// maxPasses bounds the search for shifts, which has no end if clocks wander.
	maxPasses = 64
)

// A clock turns the times of some processes into mpjrun's. Between two samples
// the offset is a straight line, which follows a clock that runs fast or slow.
type clock struct {
	own     bool  // it is mpjrun's
	guess   int64 // the offset by the time of day, for want of samples
	period  int64
	samples []trace.Sample // in order
	shift   int64          // what messages showed the samples to be off by
}

func (c *clock) add(s trace.Sample) {
	if c.own {
		return
	}
	i, found := slices.BinarySearchFunc(c.samples, s.At/c.period, func(s trace.Sample, period int64) int {
		return cmp.Compare(s.At/c.period, period)
	})
	if !found {
		c.samples = slices.Insert(c.samples, i, s)
	} else if s.Error < c.samples[i].Error {
		c.samples[i] = s
	}
	if old := c.samples; len(old) > maxSamples {
		c.samples, c.period = nil, 2*c.period
		for _, s := range old {
			c.add(s)
		}
	}
}

// settle drops the samples whose round trip was held up, unless they show a drift beyond their doubt.
func (c *clock) settle() {
	if len(c.samples) == 0 {
		return
	}
	best := slices.MinFunc(c.samples, func(a, b trace.Sample) int { return cmp.Compare(a.Error, b.Error) })
	c.samples = slices.DeleteFunc(c.samples, func(s trace.Sample) bool {
		return s.Error > tolerance*best.Error && max(s.Offset-best.Offset, best.Offset-s.Offset) <= s.Error+best.Error
	})
}

// maxError returns the largest error of a sample in use.
func (c *clock) maxError() (most int64) {
	for _, s := range c.samples {
		most = max(most, s.Error)
	}
	return most
}

func (c *clock) aligned(t int64) int64 { return t + c.offset(t) + c.shift }

func (c *clock) offset(t int64) int64 {
	n := len(c.samples)
	i := sort.Search(n, func(i int) bool { return c.samples[i].At > t })
	switch {
	case c.own:
		return 0
	case n == 0:
		return c.guess
	case i == 0 || i == n:
		return c.samples[min(i, n-1)].Offset
	}
	a, b := c.samples[i-1], c.samples[i]
	return a.Offset + int64(float64(b.Offset-a.Offset)*float64(t-a.At)/float64(b.At-a.At))
}

// order shifts clocks until no message arrives before it was sent. The job's
// network is usually faster than the link to mpjrun, so it knows better.
func (j *Job) order() {
	fastest := map[[2]*clock]int64{}
	for _, a := range j.arrows {
		from, to := &j.ranks[a.from.rank], &j.ranks[a.to.rank]
		if pair := [2]*clock{from.process.clock, to.process.clock}; pair[0] != pair[1] {
			took := to.aligned(a.to.At) - from.aligned(a.from.At)
			if least, ok := fastest[pair]; !ok || took < least {
				fastest[pair] = took
			}
		}
	}
	for range maxPasses {
		moved := false
		for pair, took := range fastest {
			if early := pair[0].shift - pair[1].shift - took + 1; early > 0 {
				pair[1].shift, moved = pair[1].shift+early, true
			}
		}
		if !moved {
			return
		}
	}
	for _, c := range j.clocks { // no fixed shifts fit, and these have only run away
		c.shift = 0
	}
}
