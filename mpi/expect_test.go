package mpi_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/mpjgo/mpj/mpi"
)

// The checks in this file panic. That ends the job at once, and its report has
// the rank and the line.

// onRanks is onEveryDevice for a body that checks by panicking.
func onRanks(t *testing.T, np int, body func(c *mpi.Comm)) {
	t.Helper()
	onEveryDevice(t, np, checked(body))
}

// runJob runs a job whose failure the caller looks at.
func runJob(cfg mpi.Config, body func(*mpi.Comm) error) error {
	ctx, cancel := context.WithTimeoutCause(context.Background(), time.Minute, errors.New("the job hangs"))
	defer cancel()
	return mpi.Run(ctx, cfg, body)
}

func checked(body func(*mpi.Comm)) func(*mpi.Comm) error {
	return func(c *mpi.Comm) error {
		body(c)
		return nil
	}
}

func noError(err error) {
	if err != nil {
		panic(err)
	}
}

func valueOf[T any](v T, err error) T {
	noError(err)
	return v
}

func errorOf[T any](_ T, err error) error          { return err }
func errorOf2[A, B any](_ A, _ B, err error) error { return err }

func expect[T comparable](got, want T) {
	if got != want {
		panic(fmt.Sprintf("got %v, want %v", got, want))
	}
}

func expectAll[T comparable](got []T, want ...T) { noError(wantSlice("slice", nil, got, want)) }

// expectError wants err to match one of the causes.
func expectError(err error, causes ...error) {
	if !slices.ContainsFunc(causes, func(cause error) bool { return errors.Is(err, cause) }) {
		panic(fmt.Sprintf("got error %v, want one of %q", err, causes))
	}
}

// property checks a property on so many seeded cases, unless rapid's flags ask for others.
func property(t *testing.T, cases int, prop func(*rapid.T)) {
	t.Helper()
	for name, value := range map[string]string{"rapid.checks": strconv.Itoa(cases), "rapid.seed": "1", "rapid.nofailfile": "true", "rapid.shrinktime": "5s"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			noError(f.Value.Set(value))
			defer func() { noError(f.Value.Set(f.DefValue)) }()
		}
	}
	rapid.Check(t, prop)
}

// sizes are counts of ints that travel in each way: empty, inline, eager, and by rendezvous.
var sizes = []int{0, 1, 300, 20000}

// cycle returns the caller's neighbours on a ring.
func cycle(c *mpi.Comm) (left, right int) {
	return (c.Rank() + c.Size() - 1) % c.Size(), (c.Rank() + 1) % c.Size()
}

// untouched fills the buffers that calls receive into.
const untouched = -7

func blank(n int) []int { return slices.Repeat([]int{untouched}, n) }
