package main

import (
	"fmt"
	"math/bits"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/mpjgo/mpj/internal/testenv"
	"github.com/mpjgo/mpj/internal/testenv/netns"
)

// A cost is what a job that only does a barrier takes: its time from start to
// exit, and for each host what testdata/scale prints.
// For comparison, logins is the time to run true on every host at once.
type cost struct{ seconds, logins, sockets, kib, cpuMicros []float64 }

// scaleJob returns a function that runs such a job, with 16 ranks on each of
// the hosts, and adds to a cost.
func scaleJob(tb testing.TB, hosts int) func(*cost) {
	tb.Helper()
	c, dir := netns.New(tb, hosts), tb.TempDir()
	ssh := c.SSH(tb)
	if out, err := exec.Command(testenv.Program(tb, "go"), "build", "-o", dir, ".", "./testdata/scale").CombinedOutput(); err != nil {
		tb.Fatalf("%v: %s", err, out)
	}
	list := ""
	for _, h := range c.Hosts {
		list += h.Name + ":16,"
	}
	return func(total *cost) {
		began := time.Now()
		out, err := c.Head.Command(dir+"/mpjrun", "-instances", "1", "-heartbeat", "60s", "-ssh", ssh, "-host", list, dir+"/scale").CombinedOutput()
		total.seconds = append(total.seconds, time.Since(began).Seconds())
		if err != nil || strings.Count(string(out), "\n") != hosts {
			tb.Fatalf("%v: %s", err, out)
		}
		began = time.Now()
		var wg sync.WaitGroup
		for _, h := range c.Hosts {
			wg.Go(func() {
				if err := c.Head.Command(ssh, h.Name, "true").Run(); err != nil {
					tb.Error(err)
				}
			})
		}
		wg.Wait()
		total.logins = append(total.logins, time.Since(began).Seconds())
		for line := range strings.Lines(string(out)) {
			var sockets, kib, cpu float64
			if _, err := fmt.Sscan(line, &sockets, &kib, &cpu); err != nil {
				tb.Fatalf("%q: %v", line, err)
			}
			total.sockets, total.kib, total.cpuMicros = append(total.sockets, sockets), append(total.kib, kib), append(total.cpuMicros, cpu)
		}
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func BenchmarkScale(b *testing.B) {
	for _, hosts := range []int{4, 16, 64} {
		b.Run(fmt.Sprint("hosts=", hosts), func(b *testing.B) {
			run := scaleJob(b, hosts)
			var cold, warm cost
			run(&cold)
			for b.Loop() {
				run(&warm)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(cold.seconds[0], "s-first")
			b.ReportMetric(median(warm.seconds), "s-cached")
			b.ReportMetric(median(warm.logins), "s-ssh-alone")
			b.ReportMetric(median(warm.cpuMicros)/1000, "cpu-ms/host")
			b.ReportMetric(median(warm.kib)/1024, "MiB/host")
			b.ReportMetric(median(warm.sockets), "sockets/host")
			b.ReportMetric(slices.Max(warm.sockets), "most-sockets")
		})
	}
}

func TestSocketsGrowWithTheLogarithm(t *testing.T) {
	testenv.Long(t)
	const hosts = 32
	var c cost
	scaleJob(t, hosts)(&c)
	// Each round of the barrier has two partners, and each of those may dial as
	// we do. There are also listeners, for two addresses.
	if most, limit := slices.Max(c.sockets), 4*bits.Len(hosts-1)+2; most < 3 || most > float64(limit) {
		t.Errorf("a host has %v sockets, and the limit is %d", most, limit)
	}
}
