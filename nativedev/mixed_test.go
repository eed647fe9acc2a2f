//go:build linux

package nativedev_test

import (
	"bufio"
	"cmp"
	"image/png"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
)

// program builds a Go program on the library.
func (l library) program(t *testing.T, pkg string, env ...string) string {
	return build(t, filepath.Base(pkg)+"-"+l.Name+strings.Join(env, ""), append(env, l.BuildEnv...), "build", "-ldflags=-w", "-tags", l.Tag, pkg)
}

func (l library) compile(t *testing.T, source string) string {
	binary := filepath.Join(t.TempDir(), "c")
	cmd := exec.Command(l.Compiler, "-o", binary, source, "-Wl,-rpath,"+filepath.Join(l.Compiler, "../../lib"))
	cmd.Env = append(os.Environ(), l.Env...)
	expect(t, cmd, 0)
	return binary
}

// ranks returns the launcher's arguments for a job with one rank of each command.
func ranks(commands ...string) (args []string) {
	for _, command := range commands {
		args = append(append(args, ":", "-n", "1"), strings.Fields(command)...)
	}
	return args[1:]
}

func (l library) twins(t *testing.T, env ...string) {
	g, c := l.program(t, "./internal/twin", env...), l.compile(t, "internal/twin/c/twin.c")
	for _, job := range [][]string{{g, g, c, c}, {c, g, c, g}, {g, c, g, c}} { // so each language plays every part
		out := expect(t, l.command(t, []string{"MPIR_CVAR_DEFAULT_THREAD_LEVEL=MPI_THREAD_MULTIPLE"}, l.Launcher, ranks(job...)...), 0)
		if strings.Count(out, "Go passed") != 2 || strings.Count(out, "C passed") != 2 {
			t.Fatalf("not every rank of %v passed:\n%s", job, out)
		}
	}
}

func TestMixedConformance(t *testing.T) {
	onEach(t, func(t *testing.T, l library) { l.twins(t) })
}

func TestMixedUnderCgocheck2AndTheRaceDetector(t *testing.T) {
	testenv.Long(t)
	openMPI.Need(t)
	openMPI.twins(t, "GOEXPERIMENT=cgocheck2")
	openMPI.twins(t, "GOFLAGS=-race")
}

func TestHowAMixedJobEnds(t *testing.T) {
	testenv.Long(t)
	onEach(t, func(t *testing.T, l library) {
		g, c := l.program(t, "./internal/twin"), l.compile(t, "testdata/stranger.c")
		for _, s := range []struct {
			scenario, text string
			status         int
		}{{"error", "failed: on purpose", 1}, {"abort", "called Abort with code 7", 7}, {"exit", "", -1}, {"bsend", "Recv has returned in C", 0}} {
			t.Run(s.scenario, func(t *testing.T) {
				t.Parallel()
				expect(t, l.command(t, []string{"CALL=Recv"}, l.Launcher, ranks(g+" "+s.scenario, c)...), s.status, s.text)
			})
		}
	})
}

func TestMPICH5sHangNamesItsRemedy(t *testing.T) {
	testenv.Long(t)
	l := library{libraries[3]}
	l.Need(t)
	g, c := l.program(t, "./internal/twin"), l.compile(t, "internal/twin/c/twin.c")
	cmd := l.command(t, nil, l.Launcher, ranks(g, g, c, c)...)
	output, err := cmd.StderrPipe()
	if err = cmp.Or(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	line, _ := bufio.NewReader(output).ReadString('\n')
	_, _ = cmd.Cancel(), cmd.Wait() // the job never ends
	if !strings.Contains(line, "Set MPIR_CVAR_DEFAULT_THREAD_LEVEL=") {
		t.Errorf("got %q", line)
	}
}

func TestMainMixedWithoutALibrary(t *testing.T) {
	expect(t, openMPI.command(t, nil, build(t, "coupled", nil, "build", "../examples/coupled")), 1, "MainMixed", "-tags openmpi")
}

func TestGoSolverWithPythonPlotter(t *testing.T) {
	testenv.Long(t)
	onEach(t, func(t *testing.T, l library) {
		g, picture := l.program(t, "../examples/coupled"), filepath.Join(t.TempDir(), "plate.png")
		// By symmetry, the centre has a quarter of the hot edge's temperature.
		expect(t, l.command(t, nil, l.Launcher, ranks(g, g, l.Python(t)+" ../examples/coupled/plot.py "+picture)...), 0, "the centre is at 25.0 degrees")
		file, err := os.Open(picture)
		if err != nil {
			t.Fatal(err)
		}
		defer file.Close()
		if _, err := png.Decode(file); err != nil {
			t.Error(err)
		}
	})
}

func TestStandardABI(t *testing.T) {
	l := library{testenv.StandardABI()}
	l.Need(t)
	l.twins(t)
	l.together(t, 4, l.spmd(t), "-test.skip=Conformance|Past2GiB")
	expect(t, l.command(t, nil, mpjrun(t), "-np", "2", "-dev", "nativedev", l.spmd(t), "report"), 0, "rank=1/2 native=true")
}
