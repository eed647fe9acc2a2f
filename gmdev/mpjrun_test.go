package gmdev

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

// pingPonger returns a function that runs testdata/pingpong between two hosts,
// with some flags for mpjrun, and returns the median and the 99th percentile.
func pingPonger(t testing.TB, c *netns.Cluster) func(flags string, size, rounds int) [2]float64 {
	ssh, dir := c.SSH(t), t.TempDir()
	if out, err := exec.Command("go", "build", "-o", dir, "../cmd/mpjrun", "./testdata/pingpong").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	machines := filepath.Join(dir, "machines")
	check(t, os.WriteFile(machines, []byte("node0\nnode1\n"), 0o600))
	return func(flags string, size, rounds int) (times [2]float64) {
		cmd := c.Head.Command(filepath.Join(dir, "mpjrun"), append(strings.Fields(flags),
			"-machinesfile", machines, "-ssh", ssh, "-timeout", "2m",
			filepath.Join(dir, "pingpong"), fmt.Sprint("-size=", size), fmt.Sprint("-rounds=", rounds))...)
		cmd.Stderr = t.Output()
		out, err := cmd.Output()
		if err == nil {
			_, err = fmt.Sscan(string(out), &times[0], &times[1])
		}
		if err != nil {
			t.Fatalf("mpjrun %s: %v: %s", flags, err, out)
		}
		return times
	}
}

func TestMpjrunBetweenLossyHosts(t *testing.T) {
	testenv.Long(t)
	c := netns.New(t, 2)
	run := pingPonger(t, c)
	lose(t, c, 5)
	for _, h := range c.Hosts { // so that no other device would do
		check(t, h.Nft(fmt.Sprintf("add rule inet loss input ip saddr != %s meta l4proto tcp drop", c.Head.Addr(0))))
	}
	run("-np 2 -dev gmdev", 1<<20, 10)
	run("-np 4 -dev hybdev -net gmdev", 1<<20, 10)
}

// BenchmarkAgainstTCP runs gmdev and niodev by turns between two hosts at MTU
// 1500, encrypted and plain. For each form it reports the median over the runs
// of each device's time, and their ratio.
func BenchmarkAgainstTCP(b *testing.B) {
	const median, p99 = 0, 1
	for _, c := range []struct {
		name                       string
		loss, size, rounds, figure int
	}{
		{"8B/median", 0, 8, 10000, median},
		{"1MiB/median", 0, 1 << 20, 200, median},
		{"8B/1%loss/p99", 1, 8, 500, p99},
	} {
		b.Run(c.name, func(b *testing.B) {
			cluster := netns.New(b, 2)
			run := pingPonger(b, cluster)
			if c.loss > 0 {
				lose(b, cluster, c.loss)
			}
			forms := []struct {
				name, flags string
				gm, nio     []float64
			}{{name: "encrypted", flags: "-np 2"}, {name: "plain", flags: "-np 2 -tls=false"}}
			for b.Loop() {
				for i := range forms {
					f := &forms[i]
					f.gm = append(f.gm, run(f.flags+" -dev gmdev", c.size, c.rounds)[c.figure])
					f.nio = append(f.nio, run(f.flags+" -dev niodev", c.size, c.rounds)[c.figure])
				}
			}
			b.ReportMetric(0, "ns/op")
			for _, f := range forms {
				slices.Sort(f.gm)
				slices.Sort(f.nio)
				gm, nio := f.gm[len(f.gm)/2], f.nio[len(f.nio)/2]
				b.ReportMetric(gm, f.name+"-gmdev-µs")
				b.ReportMetric(nio, f.name+"-niodev-µs")
				b.ReportMetric(gm/nio, f.name+"-ratio")
			}
		})
	}
}
