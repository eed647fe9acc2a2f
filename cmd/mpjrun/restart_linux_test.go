package main

import (
	"fmt"
	"os"
	"regexp"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
)

// agentOf returns the parent of a rank's process.
func agentOf(pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	must(err)
	return atoi(regexp.MustCompile(`PPid:\s*(\d+)`).FindStringSubmatch(string(status))[1])
}

func TestRestartsOnACluster(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, 3)
	// The first start blocks, and the second says where its ranks are.
	blockAtFirst := []string{"sh", "-c", `[ $MPJ_RESTARTS = 0 ] && exec "$0" block; "$0" where | cut -d" " -f1,2`, app}
	const again = "mpjrun: restart 1 of 1 in 250ms"

	t.Run("a host shuts down", func(t *testing.T) {
		j := c.launch(t, "-restarts 1 -host node0,node1", blockAtFirst...)
		j.signal(agentOf(j.ready(2)[1]), syscall.SIGTERM)
		c.idle(j.ends(0, "mpjrun: .* SIGTERM\n"+again).printed("1 node1", 1))
	})
	t.Run("a host is lost", func(t *testing.T) {
		j := c.launch(t, "-restarts 1 -np 2 -host node0:1,node1:1,node2:1", blockAtFirst...)
		j.signal(agentOf(j.ready(2)[0]), syscall.SIGKILL)
		c.idle(j.ends(0, "mpjrun: .*\n"+again+", without node0").printed("0 node1", 1).printed("1 node2", 1))
	})
	t.Run("a host refuses the login", func(t *testing.T) {
		file := write(t, t.TempDir()+"/machines", "node0 slots=1\nnode1 slots=1 port=2222")
		c.launch(t, "-restarts 1 -oversubscribe -f "+file, app, "ring").ends(0, "mpjrun: .* refused\n"+again+", without node1").prints(ringLines(2)...)
		c.launch(t, "-restarts 1 -f "+file, app, "ring").ends(1, "mpjrun: .* refused\n"+again+", on the same hosts.*\nmpjrun: .* refused")
	})
}
