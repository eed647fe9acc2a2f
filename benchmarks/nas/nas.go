package main

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/mpjgo/mpj/mpi"
)

// errNotVerified means that a kernel's result is not the published one.
var errNotVerified = errors.New("not verified")

// A problem is a kernel with the sizes and the results of one class. Its run
// returns the seconds that the timed part took on the slowest rank.
type problem interface {
	run(c *mpi.Comm) (seconds float64, err error)
}

var problems = map[string]map[string]problem{
	"ep": {
		"S": ep{1 << 24, -3.247834652034740e3, -6.958407078382297e3, 13176389},
		"W": ep{1 << 25, -2.863319731645753e3, -6.320053679109499e3, 26354769},
		"A": ep{1 << 28, -4.295875165629892e3, -1.580732573678431e4, 210832767},
	},
	"is": {
		"S": is{1 << 16, 11, [isTests]isTest{
			{48427, 0, 1, 0}, {17148, 18, 1, 0}, {23627, 346, 1, 0}, {62548, 64917, -1, 0}, {4431, 65463, -1, 0},
		}},
		"W": is{1 << 20, 16, [isTests]isTest{
			{357773, 1249, 1, -2}, {934767, 11698, 1, -2}, {875723, 1039987, -1, 0}, {898999, 1043896, -1, 0}, {404505, 1048018, -1, 0},
		}},
		"A": is{1 << 23, 19, [isTests]isTest{
			{2112377, 104, 1, -1}, {662041, 17523, 1, -1}, {5336171, 123928, 1, -1}, {3642833, 8288932, -1, 1}, {4250760, 8388264, -1, 1},
		}},
	},
	"cg": {
		"S": cg{1400, 7, 10, 8.5971775078648},
		"W": cg{7000, 8, 12, 10.362595087124},
		"A": cg{14000, 11, 20, 17.130235054029},
	},
	"mg": {
		"S": mg{32, 0.5307707005734e-4},
		"W": mg{128, 0.6467329375339e-5},
		"A": mg{256, 0.2433365309069e-5},
	},
}

// runKernel runs a kernel ("ep", "is", "cg" or "mg") of a class ("S", "W" or "A"),
// named in either case. Every rank of c must call it. It returns the seconds
// that the slowest rank took, without the setting up. If the result is wrong,
// every rank gets an error that wraps errNotVerified.
func runKernel(c *mpi.Comm, kernel, class string) (seconds float64, err error) {
	classes, ok := problems[strings.ToLower(kernel)]
	if !ok {
		return 0, fmt.Errorf("there is no kernel %q: choose ep, is, cg or mg", kernel)
	}
	p, ok := classes[strings.ToUpper(class)]
	if !ok {
		return 0, fmt.Errorf("there is no class %q: choose S, W or A", class)
	}
	return p.run(c)
}

// timed starts work on all ranks together, and returns the longest time in seconds.
func timed(c *mpi.Comm, work func() error) (float64, error) {
	if err := c.Barrier(); err != nil {
		return 0, err
	}
	start := time.Now()
	if err := work(); err != nil {
		return 0, err
	}
	return mpi.AllreduceOne(c, time.Since(start).Seconds(), mpi.Max)
}

// verify compares a result with the published one, to a relative tolerance.
func verify(name string, got, want, tolerance float64) error {
	if math.Abs(got-want) <= tolerance*math.Abs(want) {
		return nil
	}
	return fmt.Errorf("%w: %s is %.14g, and should be %.14g", errNotVerified, name, got, want)
}

// share returns a rank's part [lo, hi) of n items. It may be empty.
func share(n, ranks, rank int) (lo, hi int) {
	return n * rank / ranks, n * (rank + 1) / ranks
}
