package main

import (
	"bytes"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
	"github.com/mpjgo/mpj/mpi"
)

// regrowSource is a program in a source folder. It is also a child for "adopt".
const regrowSource = "./testdata/regrow"

func init() {
	// adopt spawns two children of regrowSource, and takes its part in their exchange.
	growers["adopt"] = func(c *mpi.Comm) error {
		children, err := c.Spawn(2, regrowSource)
		if err != nil {
			return err
		}
		all, err := children.Merge(false)
		if err != nil {
			return err
		}
		sent := slices.Repeat([]byte(messageMarker), 100*all.Size())
		return mpi.Alltoall(all, sent, make([]byte, len(sent)))
	}
	// In "spawn and wait", parents and children say when they get SIGUSR1.
	growers["spawn and wait"] = func(c *mpi.Comm) (err error) {
		signals, id := make(chan os.Signal, 1), c.Rank()
		signal.Notify(signals, syscall.SIGUSR1)
		if c.Parent() != nil {
			id += 100
		} else if _, err = c.Spawn(2, os.Args[0], os.Args[1]); err != nil {
			return err
		}
		fmt.Println("ready", id, os.Getpid())
		for range signals {
			fmt.Println("warned")
		}
		return nil
	}
}

// eavesdrop returns a check that the host's packets have had the marker in them, or that they have not.
func eavesdrop(t *testing.T, h *netns.Host) (check func(shows bool)) {
	stop, err := h.Capture()
	must(err)
	return func(shows bool) {
		t.Helper()
		packets, err := stop()
		must(err)
		if slices.ContainsFunc(packets, func(p []byte) bool { return bytes.Contains(p, []byte(messageMarker)) }) != shows {
			t.Errorf("the marker should show in %d packets: %t", len(packets), shows)
		}
	}
}

// isNotSSHD is for a host that is cut off, where sshd keeps a process for the lost connection.
func isNotSSHD(pid int) bool {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
	return !bytes.HasPrefix(name, []byte("sshd"))
}

var netsAndEncryption = []string{"-net niodev", "-net gmdev", "-net niodev -tls=false", "-net gmdev -tls=false"}

func TestRespawnAcrossHosts(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	const flags, lost = "-survive -respawn 4 -heartbeat 3s -instances all ", `mpjrun: died: process 1 \(rank 1\) on node1 cannot be reached.*\n`
	for _, net := range netsAndEncryption {
		t.Run(net, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 2)
			j := c.launch(t, flags+net+" -host node0:1,node1:2", regrowSource, "3", "1")
			pids := j.ready(3)
			overheard := eavesdrop(t, c.Hosts[0])
			j.signal(pids[1], syscall.SIGKILL)
			j.ends(0, `mpjrun: died: process 1 .* SIGKILL\nmpjrun: starting process 3 \(rank 3\) on node1 .*`).printed("whole after 1: rank 2 on node1", 1)
			overheard(strings.HasSuffix(net, "false"))
			c.idle(j)
		})
	}
	for name, try := range map[string]struct {
		flags  string
		status int
		stderr string
	}{
		"a spare host":         {"-host node0:1,node1:1,node2:1", 0, `mpjrun: starting process 2 \(rank 2\) on node2 .*`},
		"a spare host, gmdev":  {"-host node0:1,node1:1,node2:1 -net gmdev", 0, `mpjrun: starting process 2 \(rank 2\) on node2 .*`},
		"a spare that is down": {"-host node0:1,node1:1,10.99.0.1:1,node2:1", 0, `.*starting .* on 10.99.0.1 .*\n.*cannot log in.*\n.*starting process 3 .* on node2 .*`},
		"a full host":          {"-host node0:1,node1:1 -oversubscribe", 0, `mpjrun: starting process 2 \(rank 2\) on node0 .*`},
		"no room":              {"-host node0:1,node1:1", 1, `mpjrun: process 1 is not replaced: node1 is lost, and no other host has room.*\n.*Grow: the processes cannot be had.*\nmpjrun: no rank has survived`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 3)
			j := c.launch(t, flags+"-np 2 "+try.flags, regrowSource, "2", "1")
			j.ready(2)
			must(c.Cut(c.Hosts[1], 0))
			j.ends(try.status, lost+try.stderr)
			for _, h := range c.Hosts {
				j.until("only sshd to run on "+h.Name, func() bool { return !slices.ContainsFunc(h.Processes(), isNotSSHD) })
			}
		})
	}
}

func TestRespawnAwayFromAHostThatShutsDown(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, 3)
	j := c.launch(t, "-survive -respawn 2 -np 2 -host node0:1,node1:1,node2:1", regrowSource, "2", "2")
	j.signal(agentOf(j.ready(2)[1]), syscall.SIGTERM)
	replacement := j.ready(4)[101]
	j.signal(replacement, syscall.SIGKILL)
	c.idle(j.ends(0, `(mpjrun: died: .*\nmpjrun: starting .* on node2 .*\n){2}`).printed("whole after 2: rank 1 on node2", 1))
}

func TestSpawnAcrossHosts(t *testing.T) {
	testenv.Long(t)
	t.Parallel()
	c := newCluster(t, 3)
	const hosts = " -np 1 -tag-output -host node0:1,node1:1,node2:1"
	for _, net := range netsAndEncryption {
		t.Run(net, func(t *testing.T) {
			overheard := eavesdrop(t, c.Hosts[1])
			c.idle(c.launch(t, net+hosts, app, "adopt").ends(0, "").prints("[1] child on node1", "[2] child on node2"))
			overheard(strings.HasSuffix(net, "false"))
		})
	}
	t.Run("from mpjrun's own host", func(t *testing.T) {
		c.idle(c.launch(t, "-np 1 -host localhost:1,node1:1,node2:1", app, "adopt").ends(0, "").prints("child on node1", "child on node2"))
	})
	t.Run("signals", func(t *testing.T) {
		j := c.launch(t, hosts, app, "spawn and wait")
		j.ready(3)
		j.signal(j.cmd.Process.Pid, syscall.SIGUSR1)
		j.printed("warned", 3).signal(j.cmd.Process.Pid, syscall.SIGTERM)
		c.idle(j.ends(143, "mpjrun: .* SIGTERM"))
	})
	t.Run("lost launcher", func(t *testing.T) {
		j := c.launch(t, hosts, app, "spawn and wait")
		j.ready(3)
		j.signal(j.cmd.Process.Pid, syscall.SIGKILL)
		c.idle(j)
	})
	t.Run("a host that is down", func(t *testing.T) {
		c.idle(c.launch(t, "-np 1 -host node0:1,node1:1,10.99.0.1:1", app, "adopt").ends(1, "mpjrun: .* on 10.99.0.1 cannot start: cannot log in .*"))
	})
}
