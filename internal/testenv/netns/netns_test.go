package netns_test

import (
	"net"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv/netns"
)

func TestCluster(t *testing.T) {
	c := netns.New(t, 2)
	ssh := c.SSH(t)
	if out, err := c.Head.Command(ssh, "node1", "uname -n").CombinedOutput(); err != nil || string(out) != "node1\n" {
		t.Fatalf("ssh node1 uname -n: %q, %v", out, err)
	}
	if err := c.AddNetwork(); err != nil {
		t.Fatal(err)
	}
	reach := func(network int, limit time.Duration) error {
		return c.Hosts[0].Do(func() error {
			conn, err := net.DialTimeout("tcp4", c.Hosts[1].Addr(network)+":22", limit)
			if err == nil {
				conn.Close()
			}
			return err
		})
	}
	if err := c.Cut(c.Hosts[1], 0); err != nil {
		t.Fatal(err)
	}
	if reach(0, 100*time.Millisecond) == nil {
		t.Error("a cut network still carries a connection")
	}
	if err := reach(1, 20*time.Second); err != nil {
		t.Error("the other network:", err)
	}
	if err := c.Mend(c.Hosts[1], 0); err != nil {
		t.Fatal(err)
	}
	if err := reach(0, 20*time.Second); err != nil {
		t.Error("the mended network:", err)
	}
}
