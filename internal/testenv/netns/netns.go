// Package netns makes a cluster on one Linux machine, for tests and benchmarks.
// Each host is a network namespace with a host name of its own, and none can
// reach anything outside the cluster. It needs root, iproute2 and nsenter.
//
// The namespaces have no names. Each is held by a process that waits on a pipe
// from this one, so they go away even if this process is killed.
package netns

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
)

// maxHosts is what fits in a /24 beside the head.
const maxHosts = 250

// A Cluster is hosts joined by one or more switched networks, at MTU 1500.
type Cluster struct {
	// Head holds the switches. It is on every network, and is where to run mpjrun.
	Head  *Host
	Hosts []*Host

	networks int
	dir      string
}

// A Host is one machine of a cluster.
type Host struct {
	// Name is node0, node1 and so on, or head. Only the cluster's ssh resolves it.
	Name string
	// Home is its home directory and TMPDIR under ssh. The file system is shared.
	Home string

	number   int // the last byte of its addresses
	holder   *exec.Cmd
	lifeline io.Closer
	sshd     *exec.Cmd
}

// New returns a cluster that ends with the test, or skips the test if it cannot have one.
func New(t testing.TB, hosts int) *Cluster {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("network namespaces need Linux")
	}
	testenv.Root(t)
	testenv.Program(t, "ip")
	testenv.Program(t, "nsenter")
	c, err := Create(hosts)
	if errors.Is(err, os.ErrPermission) {
		testenv.Missing(t, "this test needs to make network namespaces: %v", err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(c.Close)
	return c
}

// Create returns a cluster with one network, number 0. The caller closes it.
func Create(hosts int) (_ *Cluster, err error) {
	if hosts < 1 || hosts > maxHosts {
		return nil, fmt.Errorf("a cluster has 1 to %d hosts, not %d", maxHosts, hosts)
	}
	c := &Cluster{}
	if c.dir, err = os.MkdirTemp("", "mpj-cluster-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	if c.Head, err = c.newHost("head", 254); err != nil {
		return nil, err
	}
	for i := range hosts {
		h, err := c.newHost("node"+strconv.Itoa(i), i+1)
		if err != nil {
			return nil, err
		}
		c.Hosts = append(c.Hosts, h)
	}
	return c, c.AddNetwork()
}

func (c *Cluster) newHost(name string, number int) (*Host, error) {
	h := &Host{Name: name, Home: filepath.Join(c.dir, name), number: number, holder: exec.Command("cat")}
	err := os.Mkdir(h.Home, 0o700)
	if err == nil {
		h.lifeline, err = h.holder.StdinPipe()
	}
	if err == nil {
		err = isolate(h)
	}
	return h, err
}

// AddNetwork joins the hosts by one more switch. Network n is interface eth<n> on each.
func (c *Cluster) AddNetwork() error {
	n := c.networks
	c.networks++
	up := "addr add %s/24 dev eth%d\nlink set eth%[2]d up\nlink set lo up\n"
	script := fmt.Sprintf("link add eth%d type bridge\n", n) + fmt.Sprintf(up, c.Head.Addr(n), n)
	for _, h := range c.Hosts {
		script += fmt.Sprintf("link add %s type veth peer name eth%d netns %d\nlink set %[1]s master eth%[2]d up\n",
			h.port(n), n, h.holder.Process.Pid)
	}
	err := c.Head.IP(script)
	for _, h := range c.Hosts {
		if err == nil {
			err = h.IP(fmt.Sprintf(up, h.Addr(n), n))
		}
	}
	return err
}

// Cut takes a host off a network's switch. The host sees no error: its packets vanish.
func (c *Cluster) Cut(h *Host, network int) error {
	return c.Head.IP("link set " + h.port(network) + " nomaster")
}

// Mend undoes Cut.
func (c *Cluster) Mend(h *Host, network int) error {
	return c.Head.IP(fmt.Sprintf("link set %s master eth%d", h.port(network), network))
}

// Close kills every process in the cluster, and removes it.
func (c *Cluster) Close() {
	for _, h := range append([]*Host{c.Head}, c.Hosts...) {
		if h == nil || h.holder.Process == nil {
			continue
		}
		for _, pid := range h.Processes() {
			if p, err := os.FindProcess(pid); err == nil {
				_ = p.Kill() // it may have exited
			}
		}
		h.lifeline.Close()
		_ = h.holder.Wait() // its status says nothing
		if h.sshd != nil {
			_ = h.sshd.Wait() // it was killed
		}
	}
	os.RemoveAll(c.dir)
}

// Addr returns the host's IPv4 address on a network, which is 10.77.<network>.0/24.
func (h *Host) Addr(network int) string { return fmt.Sprintf("10.77.%d.%d", network, h.number) }

func (h *Host) port(network int) string { return fmt.Sprintf("port%d-%d", network, h.number) }

func (h *Host) namespace(kind string) string {
	return fmt.Sprintf("/proc/%d/ns/%s", h.holder.Process.Pid, kind)
}

// Command returns a command that runs on the host, as the process that it starts.
func (h *Host) Command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command("nsenter", append([]string{"--net=" + h.namespace("net"), "--uts=" + h.namespace("uts"), "--", name}, args...)...)
	tie(cmd)
	return cmd
}

// IP runs commands of ip(8) on the host, one on each line.
func (h *Host) IP(script string) error { return h.feed(script, "ip", "-batch", "-") }

// Nft loads a script of nft(8) on the host.
func (h *Host) Nft(script string) error { return h.feed(script, "nft", "-f", "-") }

func (h *Host) feed(script, name string, args ...string) error {
	cmd := h.Command(name, args...)
	cmd.Stdin = strings.NewReader(script + "\n")
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s on %s: %w: %s", name, h.Name, err, out)
	}
	return nil
}

// Processes returns the ids of the processes on the host, but for the one that holds it.
func (h *Host) Processes() []int {
	own, err := os.Readlink(h.namespace("net"))
	if err != nil {
		return nil
	}
	var pids []int
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		// A thread of this process may be inside, for Do.
		if pid, err := strconv.Atoi(e.Name()); err == nil && pid != h.holder.Process.Pid && pid != os.Getpid() {
			if theirs, _ := os.Readlink("/proc/" + e.Name() + "/ns/net"); theirs == own {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}
