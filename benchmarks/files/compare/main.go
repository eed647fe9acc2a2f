// Compare runs the files benchmark in turn with its C twin on each installed MPI
// library, and prints the median ratio of neighbouring runs. Under 1 is a win.
//
// Run it at the top of a clone, as root: the jobs run in a network namespace.
// MPJ_TEST_CONDA adds conda-forge's libraries, as it does for the tests.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

type settings struct {
	np, n, rounds  int
	dir, bin, only string
}

func main() {
	var s settings
	flag.IntVar(&s.np, "np", 2, "ranks")
	flag.IntVar(&s.n, "n", 192, "elements along each side")
	flag.IntVar(&s.rounds, "rounds", 5, "runs of each library; 0 only builds")
	flag.StringVar(&s.dir, "dir", os.TempDir(), "a `folder` on the file system to measure")
	flag.StringVar(&s.bin, "bin", "", "keep the programs in this `folder`, and build only those that it lacks")
	flag.StringVar(&s.only, "only", "", "use only the libraries whose names contain this `text`")
	flag.Parse()
	if err := compare(s); err != nil {
		log.Fatal(err)
	}
}

// A job is a command, and what it adds to the environment.
type job struct{ args, env []string }

func (j job) output(command func(string, ...string) *exec.Cmd) (string, error) {
	cmd := command(j.args[0], j.args[1:]...)
	cmd.Env = append(os.Environ(), j.env...)
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s", strings.Join(j.args, " "), err, out)
	}
	return string(out), err
}

// build runs j unless the program exists.
func (j job) build(program string) error {
	if _, err := os.Stat(program); err == nil {
		return nil
	}
	_, err := j.output(func(name string, args ...string) *exec.Cmd {
		return exec.Command(name, append(args, "-o", program)...)
	})
	return err
}

// times runs a benchmark, and returns the seconds of its write and its read.
func (j job) times(host *netns.Host) (t [2]float64, err error) {
	out, err := j.output(host.Command)
	if err == nil {
		if _, err = fmt.Sscanf(out[max(0, strings.LastIndex(out, "write ")):], "write %g\nread %g", &t[0], &t[1]); err != nil {
			err = fmt.Errorf("%s printed %q: %w", j.args[0], out, err)
		}
	}
	return t, err
}

func median(s []float64) float64 {
	slices.Sort(s)
	return (s[len(s)/2] + s[(len(s)-1)/2]) / 2
}

func compare(s settings) error {
	work, err := os.MkdirTemp(s.dir, "files")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if s.bin == "" {
		s.bin = work
	}
	bin, err := filepath.Abs(s.bin)
	if err != nil {
		return err
	}
	mpjrun, ours, file := filepath.Join(bin, "mpjrun"), filepath.Join(bin, "files"), filepath.Join(work, "array")
	for program, source := range map[string]string{mpjrun: "cmd/mpjrun", ours: "benchmarks/files"} {
		if err := (job{args: []string{"go", "build", "-C", source}}).build(program); err != nil {
			return err
		}
	}
	cluster, err := netns.Create(1)
	if err != nil {
		return err
	}
	defer cluster.Close()
	np, n := strconv.Itoa(s.np), strconv.Itoa(s.n)
	with := func(instances string) job {
		return job{args: []string{mpjrun, "-np", np, "-dev", "hybdev", "-instances", instances, ours, "-n", n, "-file", file}}
	}
	fmt.Println("library          write ms  read ms | one process: write  read | a process a rank: write  read")
	for _, l := range testenv.Libraries() {
		if _, err := exec.LookPath(l.Compiler); err != nil || !strings.Contains(l.Name, s.only) {
			continue
		}
		twin := filepath.Join(bin, l.Name)
		compile := job{[]string{l.Compiler, "-O2", "benchmarks/files/c/files.c"}, l.Env}
		if l.Conda {
			compile.args = append(compile.args, "-Wl,-rpath,"+filepath.Join(l.Compiler, "..", "..", "lib"))
		}
		if err := compile.build(twin); err != nil {
			return err
		}
		peer := job{[]string{l.Launcher, "-n", np, twin, n, "3", file}, l.Env}
		if err := printRow(cluster.Hosts[0], l.Name, s.rounds, [3]job{with("1"), peer, with(np)}); err != nil {
			return err
		}
	}
	return nil
}

// printRow runs the library between our two jobs, so that it is next to both.
func printRow(host *netns.Host, library string, rounds int, jobs [3]job) (err error) {
	var columns [6][]float64
	for range rounds {
		var t [3][2]float64
		for i, j := range jobs {
			if t[i], err = j.times(host); err != nil {
				return err
			}
		}
		for i, peer := range t[1] {
			for k, v := range [...]float64{1000 * peer, t[0][i] / peer, t[2][i] / peer} {
				columns[2*k+i] = append(columns[2*k+i], v)
			}
		}
	}
	if rounds > 0 {
		row := []any{library}
		for _, c := range columns {
			row = append(row, median(c))
		}
		fmt.Printf("%-16s %8.0f %8.0f | %18.2f %5.2f | %23.2f %5.2f\n", row...)
	}
	return nil
}
