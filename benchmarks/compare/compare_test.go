package main

import (
	"errors"
	"image/png"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
)

// measured returns a table of one row, with the given samples for each probe.
func measured(r row, samples ...[]float64) *table {
	t := newTable(suite{name: "test"}, []row{r})
	for i, p := range r.probes() {
		for _, v := range samples[i] {
			t.runOf(p).record(p.what, v, "µs")
		}
	}
	return t
}

func TestVerdicts(t *testing.T) {
	us, slow, fast := []float64{90, 1, 2}, []float64{8, 8, 8}, []float64{3, 5, 4}
	for _, c := range []struct {
		target target
		peer   []float64
		want   string
	}{
		{ratio(0.5), fast, holds}, {ratio(0.49), fast, missed}, {ratio(0.25), nil, holds},
		{plus(-2), fast, holds}, {plus(-2.1), fast, missed},
		{atMost(2), nil, holds}, {atMost(1.9), fast, missed},
		{atLeast(2), nil, holds}, {atLeast(2.1), fast, missed}, {none, fast, ""},
	} {
		r := versus(plain("pingpong", 8), c.target, ours(2, memory), peer(openMPI, 2, memory), peer(mpich, 2, memory))
		if got := measured(r, us, slow, c.peer).verdict(r); got != c.want {
			t.Errorf("target %v, peer %v: got %q, want %q", c.target, c.peer, got, c.want)
		}
	}
}

func TestRatiosArePaired(t *testing.T) {
	r := versus(plain("pingpong", 8), ratio(1), ours(2, memory), everyPeer(2, memory)[:3]...)
	// The medians' ratio is 3, and that to the best of each round is 2.
	table := measured(r, []float64{1, 3, 3}, []float64{1, 1, 3}, []float64{0.5, 4, 1.5}, []float64{1.1, 1.1, 3.1})
	if got := table.ratio(r); got != 1 {
		t.Errorf("got %v, want 1", got)
	}
	table = measured(r, []float64{1}, []float64{2}, []float64{9}, []float64{2.2})
	if table.leaveOutSlowPeers(); len(table.rows[0].peers) != 2 || table.rows[0].outrun[0].job.lib != openMPI5 {
		t.Errorf("left out %v", table.rows[0].outrun)
	}
}

func TestWorstRowsComeFirst(t *testing.T) {
	var rows []row
	for n, goal := range []float64{4, 1, 3, 0.5} {
		rows = append(rows, versus(plain("pingpong", n), ratio(goal), ours(2, memory), peer(mpich, 2, memory)))
	}
	table := newTable(suite{}, rows)
	for _, r := range rows {
		table.runOf(r.ours).record(r.ours.what, 2, "µs")
		table.runOf(r.peers[0]).record(r.ours.what, 1, "µs")
	}
	var got []int
	for _, r := range table.worstFirst() {
		got = append(got, r.ours.what.bytes)
	}
	if !slices.Equal(got, []int{3, 1, 2, 0}) {
		t.Errorf("got rows %v", got)
	}
}

func TestMissingFiguresNeverHold(t *testing.T) {
	r := versus(plain("pingpong", 8), ratio(1), ours(2, memory), peer(mpich, 2, memory))
	if got := measured(r, []float64{1}, nil).verdict(r); got != "no peer" {
		t.Errorf("without a peer: %q", got)
	}
	table := measured(r, []float64{1}, []float64{2})
	table.drop(table.runOf(r.ours), failed, errors.New("it crashed"))
	text := table.markdown(7)
	if table.verdict(r) != failed || !table.broken || !strings.Contains(text, "it crashed") || !strings.Contains(text, "(1 of 7)") {
		t.Errorf("after a failure of ours:\n%s", text)
	}
}

func TestCasesShareARun(t *testing.T) {
	for _, s := range suites {
		table := newTable(s, s.rows(options{class: "S", sizes: []int{8}}))
		seen := map[job]bool{}
		for _, r := range table.runs {
			alone := r.cases[0] == startToExit || r.job.program == nas
			if alone && len(r.cases) > 1 || !alone && seen[r.job] {
				t.Errorf("%s: %v runs %v", s.name, r.job, r.cases)
			}
			seen[r.job] = seen[r.job] || !alone
		}
	}
}

func TestEachRunFollowsEveryOtherEquallyOften(t *testing.T) {
	for n := 1; n <= 9; n++ {
		follows := map[[2]int]int{}
		for round := range 2 * n {
			runs := order(n, round)
			if len(slices.Compact(slices.Sorted(slices.Values(runs)))) != n {
				t.Fatalf("%d runs, round %d: %v", n, round, runs)
			}
			for i := range n - 1 {
				follows[[2]int(runs[i:])]++
			}
		}
		for pair, times := range follows {
			if times != 2 {
				t.Errorf("%d runs: %d follows %d in %d of %d rounds", n, pair[1], pair[0], times, 2*n)
			}
		}
	}
}

func TestReadingResults(t *testing.T) {
	a, b, c := plain("bcast", 8), touched("bcast", 8), plain("bcast", 80)
	r := &run{job: ours(2, memory), cases: []what{a, b, c}, samples: map[what][]float64{}, units: map[what]string{}}
	missing := r.readOSU("a banner\nosu bcast:8:touch 2.5 us\r\nosu bcast:8 1.5 us\nosu bcast:80 ")
	if len(missing) != 1 || missing[0] != c || median(r.samples[a]) != 1.5 || median(r.samples[b]) != 2.5 {
		t.Errorf("missing %v, samples %v", missing, r.samples)
	}
	for out, ok := range map[string]bool{"nas cg S 2 0.5 verified\n": true, "nas cg S 2 0.5\n": false, "nas cg S 1 0.5 verified\n": false} {
		if err := r.readNAS(out); (err == nil) != ok {
			t.Errorf("%q: %v", out, err)
		}
	}
}

func TestFitRecoversALink(t *testing.T) {
	want := link{7, 1e-4}
	var points []point
	for _, n := range []float64{8, kib, mib, 16 * mib} {
		points = append(points, point{n, want.time(n)})
	}
	if got, worst := fit(points); math.Abs(got.alpha/want.alpha-1) > 1e-9 || math.Abs(got.beta/want.beta-1) > 1e-9 || worst > 1e-9 {
		t.Errorf("got %v with error %v, want %v", got, worst, want)
	}
}

func TestTimeLimit(t *testing.T) {
	l := &lab{ctx: t.Context(), progress: newProgress(io.Discard, false)}
	if _, _, err := l.output(exec.Command(testenv.Program(t, "sleep"), "600"), time.Millisecond); !errors.Is(err, errTooSlow) {
		t.Errorf("got %v", err)
	}
}

func TestBadFlags(t *testing.T) {
	for _, args := range []string{"tpc", "tcp -rounds 0", "-time 0", "-class B", "-filter (", "-what", "-sizes 8,x", "-against nowhere"} {
		if _, err := parseFlags(strings.Fields(args), io.Discard); err == nil {
			t.Errorf("%q was accepted", args)
		}
	}
}

// runCompare returns the report and the folder of files.
func runCompare(t *testing.T, args ...string) (report, dir string) {
	t.Helper()
	dir = t.TempDir()
	o, err := parseFlags(append(args, "-rounds", "1", "-time", "1ms", "-class", "S", "-sizes", "1024", "-out", dir), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := compare(t.Context(), o, &out, io.Discard); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	return out.String(), dir
}

func TestCompare(t *testing.T) {
	testenv.Program(t, "mpicc.openmpi")
	report, dir := runCompare(t, "sweep", "-filter", "^pingpong (8|128) B$")
	if !strings.Contains(report, ", 0 not measured") {
		t.Error(report)
	}
	if samples, err := os.ReadFile(filepath.Join(dir, "samples.csv")); !strings.Contains(string(samples), `"Open MPI, 2 ranks, memory",pingpong 128 B,128,1,`) {
		t.Errorf("samples.csv: %v\n%s", err, samples)
	}
	for _, name := range []string{"sweep.png", "sweep-curves.png"} {
		f, err := os.Open(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		if _, err := png.Decode(f); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		f.Close()
	}
}

func TestAgainstACheckout(t *testing.T) {
	testenv.Long(t)
	report, _ := runCompare(t, "-against", "../..", "programs", "-filter", "alltoallv")
	if !strings.Contains(report, "other checkout") || !strings.Contains(report, ", 0 not measured") {
		t.Error(report)
	}
}

func TestEverySuite(t *testing.T) {
	testenv.Long(t)
	testenv.Root(t)
	for _, name := range []string{"mpicc.openmpi", "mpicc.mpich", "sshd"} {
		testenv.Program(t, name)
	}
	if report, _ := runCompare(t); !strings.Contains(report, ", 0 not measured") || !strings.Contains(report, "A model") {
		t.Error(report)
	}
}
