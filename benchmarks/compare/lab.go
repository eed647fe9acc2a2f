package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/internal/testenv/netns"
)

// Where Debian's libmpj-java and liblog4j1.2-java are.
const (
	expressHome = "/usr/share/mpj"
	log4j       = "/usr/share/java/log4j-1.2.jar"
)

// A lab holds the programs and hosts that measurements need.
type lab struct {
	options
	ctx      context.Context
	progress *progress
	root     string // the library's module
	dir      string // temporary, for what is built
	launcher string
	built    map[binary]product

	cluster    *netns.Cluster
	clusterErr error
	ssh        string
}

// A product is a built program, or the reason that there is none.
type product struct {
	path string
	err  error
}

func newLab(ctx context.Context, o options, stderr io.Writer) (*lab, error) {
	l := &lab{options: o, ctx: ctx, progress: newProgress(stderr, o.verbose), built: map[binary]product{}}
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/mpjgo/mpj").Output()
	if err != nil {
		return nil, fmt.Errorf("cannot find the library's source (%w): run this inside a clone, with go on the PATH", err)
	}
	l.root = strings.TrimSpace(string(root))
	if l.dir, err = os.MkdirTemp("", "mpj-compare-"); err != nil {
		return nil, err
	}
	l.launcher = filepath.Join(l.dir, "mpjrun")
	l.progress.show("building mpjrun")
	if err := l.execute("go", "build", "-o", l.launcher, "./cmd/mpjrun"); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *lab) close() {
	l.progress.clear()
	if l.cluster != nil {
		l.cluster.Close()
	}
	os.RemoveAll(l.dir)
}

// prepare builds what a table needs, and drops the runs that cannot be made.
func (l *lab) prepare(t *table) error {
	defer l.progress.clear()
	for _, r := range t.runs {
		if err := l.lacks(r.job); err != nil {
			t.drop(r, "skipped", err)
			continue
		}
		p, ok := l.built[r.job.binary]
		if !ok {
			l.progress.show("building %s for %v", r.job.program, r.job.binary)
			p.path = filepath.Join(l.dir, filepath.Base(r.job.program)+strconv.Itoa(len(l.built)))
			p.err = l.build(r.job.binary, p.path)
			l.built[r.job.binary] = p
		}
		if p.err == nil && r.job.fabric == hosts {
			p.err = l.checkLayout(r.job)
		}
		if l.ctx.Err() != nil {
			return context.Cause(l.ctx)
		} else if p.err != nil {
			t.drop(r, failed, p.err)
		}
	}
	return nil
}

// lacks returns what this machine is missing to run a job, or nil.
func (l *lab) lacks(j job) error {
	var needs []string
	switch j.lib {
	case express:
		needs = []string{"javac", expressHome, log4j}
	case oshmem:
		needs = []string{"oshcc", tool("mpiexec", openMPI)}
	case openMPI, mpich:
		needs = []string{tool("mpicc", j.lib), tool("mpiexec", j.lib)}
	}
	if j.native {
		needs = append(needs, "pkg-config")
	}
	for _, name := range needs {
		_, err := exec.LookPath(name)
		if filepath.IsAbs(name) {
			_, err = os.Stat(name)
		}
		if err != nil {
			return fmt.Errorf("%s is missing; benchmarks/README.md lists the packages", name)
		}
	}
	if j.fabric == hosts {
		return l.makeHosts()
	}
	return nil
}

func (l *lab) build(b binary, path string) error {
	source := "./benchmarks/" + b.program
	switch b.lib {
	case mpjGo:
		return l.execute("go", "build", "-o", path, source)
	case express:
		return l.buildExpress(source, path)
	}
	if b.native {
		return l.execute("go", "build", "-tags", tags[b.lib], "-o", path, source)
	}
	files, err := filepath.Glob(filepath.Join(l.root, source, "c", "*.c"))
	if err != nil {
		return err
	}
	cc := tool("mpicc", b.lib)
	if b.lib == oshmem {
		cc, files = "oshcc", append(files, "-DOSHMEM")
	}
	return l.execute(cc, append(files, "-O3", "-flto", "-lm", "-o", path)...)
}

// buildExpress makes home an MPJ_HOME with the jar that Debian's lacks, and compiles into it.
func (l *lab) buildExpress(source, home string) error {
	if err := l.execute("cp", "-RL", expressHome, home); err != nil {
		return err
	}
	if err := l.execute("cp", log4j, filepath.Join(home, "lib")); err != nil {
		return err
	}
	return l.execute("javac", "-cp", filepath.Join(home, "lib", "mpj.jar"), "-d", home, source+"/java/Osu.java")
}

func (l *lab) execute(name string, args ...string) error {
	cmd := exec.CommandContext(l.ctx, name, args...)
	cmd.Dir = l.root
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", name, err, gist(string(out)))
	}
	return nil
}

// heading says what was measured on what.
func (l *lab) heading() string {
	first := func(pattern string, text []byte) string {
		if m := regexp.MustCompile(pattern).FindSubmatch(text); m != nil {
			return string(m[1])
		}
		return "unknown"
	}
	cpuinfo, _ := os.ReadFile("/proc/cpuinfo") // Linux has it
	s := fmt.Sprintf("# Measurements\n\n%d CPUs (%s), %s/%s, %s", runtime.NumCPU(),
		first(`model name\s*: (.*)`, cpuinfo), runtime.GOOS, runtime.GOARCH, runtime.Version())
	for _, lib := range []library{openMPI, mpich} {
		if out, err := exec.Command(tool("mpiexec", lib), "--version").Output(); err == nil {
			s += fmt.Sprintf(", %s %s", lib, first(`(\d+\.\d+\S*)`, out))
		}
	}
	if l.mpjrun != "" {
		s += ", mpjrun " + l.mpjrun
	}
	return s + fmt.Sprintf(".\nMedians of %d interleaved rounds, %v a case. The ratio is the first figure over the best peer's.\n", l.rounds, l.perCase)
}
