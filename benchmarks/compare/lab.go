package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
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
	dir      string // temporary
	bin      string // for what is built
	built    map[binary]product

	cluster    *netns.Cluster // nil if this user cannot make one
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
	if l.bin = l.dir; o.out != "" {
		if l.bin, err = filepath.Abs(filepath.Join(o.out, "bin")); err == nil {
			err = os.MkdirAll(l.bin, 0o777)
		}
	}
	if err != nil {
		l.close()
		return nil, err
	}
	if os.Geteuid() != 0 {
		l.clusterErr = errors.New("making network namespaces needs root")
	} else {
		l.cluster, l.clusterErr = netns.Create(2)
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
		err := l.need(r.job.binary)
		if err == nil && r.job.fabric == hosts && l.rounds > 0 {
			err = l.checkLayout(r.job)
		}
		if l.ctx.Err() != nil {
			return context.Cause(l.ctx)
		} else if err != nil {
			t.drop(r, failed, err)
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
		needs = []string{"oshcc", installed[oshmem].Launcher}
	case openMPI, mpich, openMPI5, mpich5, intelMPI, mvapich:
		needs = []string{installed[j.lib].Compiler, installed[j.lib].Launcher}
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
		return l.startSSH()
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
	for _, j := range everyPeer(2, memory) {
		if out, _, err := l.output(exec.Command(installed[j.lib].Launcher, "--version"), patience); err == nil {
			// MVAPICH's launcher gives the version of MPICH that it comes from.
			version := cmp.Or(installed[j.lib].Version, first(`(\d+\.\d+\S*)`, []byte(out)))
			s += fmt.Sprintf(", %s %s", strings.TrimSuffix(string(j.lib), " 5"), version)
		}
	}
	if l.mpjrun != "" {
		s += ", mpjrun " + l.mpjrun
	}
	return s + fmt.Sprintf(".\nMedians of %d rounds, %v a case. Each run is divided by the best peer's run next to it,\n"+
		"and the ratio is the median of those. The worst rows come first.\n", l.rounds, l.perCase)
}
