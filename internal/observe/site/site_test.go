package site

import (
	"strings"
	"testing"
)

func TestFindStopsAtTheProgram(t *testing.T) {
	ours := []Frame{
		{"golang.org/x/sys/unix.Poll", "/mod/unix/poll.go:1"},
		{"sync.(*Once).Do", "/go/src/sync/once.go:1"},
		{"main.main.Main.func1", folder() + "mpi/run.go:1"},
		{Module + "mpi.Recv[...]", folder() + "mpi/pointtopoint.go:1"},
	}
	if place, call := Find(ours); place != "" || call != "" {
		t.Errorf("without a program: got %q, %q", place, call)
	}
	for _, user := range []Frame{
		{"main.solve", "/home/ada/mpi/main.go:7"},
		{"app/solver.Step", "app/solver/step.go:7"},
		{"net.example.org/grid.Swap", "/mod/grid/swap.go:7"},
		{"main.main", folder() + "examples/pi/main.go:7"},
		{"main.main", folder() + "mine/main.go:7"},
		{"main.main", folder() + "mpi/testdata/ring/main.go:7"},
		{Module + "mpi_test.TestRing", folder() + "mpi/ring_test.go:7"},
	} {
		if place, call := Find(append(ours[:len(ours):len(ours)], user, Frame{"main.outer", "outer.go:1"})); place != user.Place || call != "Recv" {
			t.Errorf("%v: got %q, %q", user, place, call)
		}
	}
}

func TestCallersEndAtTheRanksBody(t *testing.T) {
	stack := []Frame{
		{Module + "mpi.Sendrecv[...]", folder() + "mpi/pointtopoint.go:1"},
		{"main.swap", "halo.go:7"},
		{"sync.(*Once).Do", "/go/src/sync/once.go:1"},
		{"main.step", "step.go:8"},
		{"main.body", "main.go:9"},
		{Module + "mpi.Main", folder() + "mpi/run.go:1"},
		{"main.main", "main.go:3"},
	}
	place, _ := Find(stack)
	if got := Chain(place, Callers(stack)); got != "halo.go:7, called from step.go:8, from main.go:9" {
		t.Errorf("got %q", got)
	}
	if got := Callers(stack[4:]); got != nil {
		t.Errorf("the body's callers are %q", got)
	}
}

func TestReturnsToProgram(t *testing.T) {
	for files, want := range map[string]bool{
		"internal/semantics/core mpi main":             true,
		"internal/semantics/core mpi":                  true, // go mpi.Send(...)
		"internal/semantics/core mpi main pool main":   true,
		"internal/semantics/core pool main":            true,
		"internal/semantics/core mpi pool main":        false,
		"internal/semantics/core mpi pool slices pool": false,
		"internal/semantics/core npy checkpoint":       false,
		"internal/semantics/core mpi npy main mpi":     false,
		"mpjbuf smpdev":           false,
		"internal/semantics/core": false,
	} {
		var stack []Frame
		for name := range strings.FieldsSeq(files) {
			stack = append(stack, Frame{name + ".f", folder() + name + "/f.go:1"})
		}
		if got := ReturnsToProgram(stack); got != want {
			t.Errorf("%s: got %v", files, got)
		}
	}
}
