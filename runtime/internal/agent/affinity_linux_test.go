package agent

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// The machine has two nodes whose CPUs alternate, and two threads a core. CPU 7 is not ours.
func TestReadTopology(t *testing.T) {
	root := t.TempDir()
	var allowed unix.CPUSet
	for cpu := range 7 {
		allowed.Set(cpu)
		dir := fmt.Sprint(root, "/cpu", cpu)
		if err := errors.Join(os.MkdirAll(fmt.Sprint(dir, "/node", cpu%2), 0o777), os.Mkdir(dir+"/topology", 0o777),
			os.WriteFile(dir+"/topology/thread_siblings_list", fmt.Appendf(nil, "%d,%d\n", cpu%4, cpu%4+4), 0o666)); err != nil {
			t.Fatal(err)
		}
	}
	for level, want := range map[string]string{"core": "[[0 4] [2 6] [1 5] [3]]", "numa": "[[0 2 4 6] [1 3 5]]"} {
		if got := fmt.Sprint(readTopology(root, &allowed, level)); got != want {
			t.Errorf("by %s: %s, want %s", level, got, want)
		}
	}
}
