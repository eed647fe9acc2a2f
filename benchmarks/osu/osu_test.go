package main

import (
	"context"
	"errors"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
	"github.com/mpjgo/mpj/mpi"
)

// everyCase returns each kind touched, at a size that ends in a part of a page.
func everyCase(ranks int) (cases []string) {
	for name, k := range kinds {
		if k.ranks <= ranks && (runtime.GOOS == "linux" || name != "memory" && name != "sockets") {
			cases = append(cases, name+":5000:touch")
		}
	}
	slices.Sort(cases)
	return append(cases, "pingpong:0", "stream:0", "allreduce:0", "halo:64", "strided:0")
}

func onRanks(np int, body func(*mpi.Comm) error) error {
	return mpi.Run(context.Background(), mpi.Config{NP: np}, body)
}

func TestEveryCaseVerifies(t *testing.T) {
	for _, np := range []int{2, 5} {
		err := onRanks(np, func(world *mpi.Comm) error {
			for _, text := range everyCase(np) {
				k, tr, err := parse(world, text, 1e-4)
				if err != nil {
					return err
				}
				value, err := k.measure(tr)
				if err != nil || !(value > 0 || value == 0 && (k.unit == "%" || k.unit == "sockets")) {
					t.Errorf("%s on %d ranks: %v %s, %v", text, np, value, k.unit, err)
					return err
				}
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestStaleDataIsNoticed(t *testing.T) {
	buf := make([]byte, 2*pageBytes+1)
	stamps.write(buf, 4)
	if err := stamps.check(buf, 4); err != nil {
		t.Error(err)
	}
	stamps.write(buf[:len(buf)-1], 5)
	if !errors.Is(stamps.check(buf, 5), errWrongData) {
		t.Error("a stale last byte passed")
	}
	s, array := shape{count: 3, length: 2, stride: 4}, make([]float64, 12)
	if s.write(array, 1); s.check(array, 1) != nil || s.check(array, 2) == nil {
		t.Errorf("check is wrong about %v", array)
	}
}

func TestBadCases(t *testing.T) {
	for text, want := range map[string]string{
		"ping:8": "the cases are", "barrier": "NAME:BYTES", "bcast:-1": "NAME:BYTES", "bcast:8:tuch": "NAME:BYTES",
		"bcast:9999999999": "NAME:BYTES", "pingpong:8": "at least 2 ranks",
	} {
		err := onRanks(1, func(world *mpi.Comm) error { return run(world, text, 1) })
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func TestTwinHasTheSameCases(t *testing.T) {
	cc, launcher := testenv.Program(t, "mpicc.openmpi"), testenv.Program(t, "mpirun.openmpi")
	twin := filepath.Join(t.TempDir(), "osu")
	sources, _ := filepath.Glob("c/*.c")
	if out, err := exec.Command(cc, append(sources, "-Wall", "-lm", "-o", twin)...).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	cases := slices.DeleteFunc(everyCase(4), func(c string) bool { return strings.HasPrefix(c, "tlsloop:") }) // it measures Go's library
	args := strings.Fields("--allow-run-as-root --oversubscribe --mca mpi_yield_when_idle 1 --mca oob_tcp_if_include lo --mca pml ob1 --mca btl self,vader -np 4")
	out, err := netns.New(t, 1).Head.Command(launcher, slices.Concat(args, []string{twin, "-time", "0.0001"}, cases)...).CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	for _, text := range cases {
		name, _, _ := strings.Cut(text, ":")
		_, rest, _ := strings.Cut(string(out), "osu "+text+" ")
		if words := strings.Fields(rest); len(words) < 2 || words[1] != kinds[name].unit {
			t.Errorf("no result in %s for %s:\n%s", kinds[name].unit, text, out)
		}
	}
}
