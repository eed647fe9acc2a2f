package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
)

// The table that opens docs/clusters.md says what to type. Each of its commands
// is run here, or its row says that it is untested.
func TestClustersTable(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	page, err := os.ReadFile("../../docs/clusters.md")
	must(err)
	c, dir := newCluster(t, 2), t.TempDir()
	write(t, dir+"/machines", "node0\nnode1\n")
	write(t, dir+"/app", "#!/bin/sh\nexec "+app+" ring\n")
	path := strings.Join([]string{filepath.Dir(c.ssh), filepath.Dir(mpjrun), os.Getenv("PATH")}, ":")
	runs := map[string]struct {
		before string
		ranks  int
	}{
		"one machine":                 {"", 8},
		"hosts that you reach by ssh": {"", 64},
		"a PBS, LSF or SGE job":       {"LSB_MCPU_HOSTS='node0 2 node1 1' ", 3},
		"Open MPI's launcher":         {`mpirun() { ` + testenv.Program(t, "mpirun.openmpi") + ` --oversubscribe --allow-run-as-root "$@"; }; `, 3},
		"MPICH's launcher":            {`mpiexec() { ` + testenv.Program(t, "mpiexec.mpich") + ` "$@"; }; `, 3},
		"a container":                 {testenv.Program(t, "unshare") + " --pid --mount-proc --kill-child ", 8},
	}
	table, _, _ := strings.Cut(regexp.MustCompile(`\[(.*?)\]\(.*?\)`).ReplaceAllString(string(page), "$1"), "\n## ")
	for _, row := range regexp.MustCompile("(?m)^\\| (.*?) \\| [^|`]*`(.*?)`.* \\| (.*) \\|$").FindAllStringSubmatch(table, -1) {
		where, line, tested := row[1], row[2], row[3]
		run, known := runs[where]
		if !known {
			if !strings.HasPrefix(tested, "**no**") {
				t.Errorf("nothing runs the row %q, which says %q", where, tested)
			}
			continue
		}
		delete(runs, where)
		cmd := withEnv(c.Head.Command("sh", "-c", run.before+line), "PATH="+path)
		cmd.Dir = dir
		start(t, cmd).ends(0, "("+processEach+"./app cannot be read: it is a wrapper.*)?").prints(ringLines(run.ranks)...)
	}
	for where := range runs {
		t.Errorf("the table has no row %q", where)
	}
}
