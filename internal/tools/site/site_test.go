package site

import "testing"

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
