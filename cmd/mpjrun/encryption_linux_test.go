package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/testenv"
)

// A way starts confideAndFail on a cluster's two hosts, and returns the commands that do so.
// tls is empty for the default, or "false".
type way func(t *testing.T, c cluster, net, tls string) []*exec.Cmd

func tlsFlags(tls string, rest ...string) []string {
	if tls == "" {
		return rest
	}
	return append([]string{"-tls=" + tls}, rest...)
}

var ways = map[string]way{
	"ssh": func(_ *testing.T, c cluster, net, tls string) []*exec.Cmd {
		return []*exec.Cmd{c.command(tlsFlags(tls, "-net", net, "-host", "node0,node1", app, "confide-and-fail")...)}
	},
	"srun": func(t *testing.T, c cluster, net, tls string) []*exec.Cmd {
		cmd := c.Head.Command(mpjrun, tlsFlags(tls, "-net", net, app, "confide-and-fail")...)
		return []*exec.Cmd{newAllocation(t, c.Cluster).enter(cmd, "SLURM_JOB_NODELIST=node[0-1]")}
	},
	"rendezvous": func(_ *testing.T, c cluster, net, tls string) (all []*exec.Cmd) {
		for i, h := range c.Hosts {
			all = append(all, member(h.Command(app, "confide-and-fail"), c.Hosts[0].Addr(0)+":7000", i, 2, "MPJ_NET="+net, "MPJ_TLS="+tls))
		}
		return all
	},
	"Join": func(_ *testing.T, c cluster, net, tls string) (all []*exec.Cmd) {
		for i, h := range c.Hosts {
			all = append(all, h.Command(app, "confide-after-join", c.Hosts[0].Addr(0)+":7000", strconv.Itoa(i), net, tls))
		}
		return all
	},
	// These two launchers carry the program's output in the clear, so they run on process 0's host, where the error is printed.
	"Hydra": func(t *testing.T, c cluster, net, tls string) []*exec.Cmd {
		return []*exec.Cmd{c.Hosts[0].Command(testenv.Program(t, "mpiexec.mpich"), "-iface", "eth0", "-launcher", "ssh", "-launcher-exec", c.ssh,
			"-hosts", c.Hosts[0].Addr(0)+","+c.Hosts[1].Addr(0), "-n", "2", "env", "MPJ_NET="+net, "MPJ_TLS="+tls, app, "confide-and-fail")}
	},
	"Open MPI": func(t *testing.T, c cluster, net, tls string) []*exec.Cmd {
		library := testenv.Libraries()[0]
		library.Need(t)
		cmd := c.Hosts[0].Command(library.Launcher, "--host", c.Hosts[0].Addr(0)+","+c.Hosts[1].Addr(0), "-n", "2",
			"env", "MPJ_NET="+net, "MPJ_TLS="+tls, app, "confide-and-fail")
		return []*exec.Cmd{withEnv(cmd, append(library.Env, "OMPI_MCA_plm_rsh_agent="+c.ssh, "TMPDIR="+c.Hosts[0].Home)...)}
	},
}

func TestAnEavesdropperLearnsNothing(t *testing.T) {
	t.Parallel()
	for name, commands := range ways {
		t.Run(name, func(t *testing.T) {
			if name != "rendezvous" {
				testenv.Long(t)
			}
			t.Parallel()
			c := newCluster(t, 2)
			for _, net := range []string{"niodev", "gmdev"} {
				for _, tls := range []string{"", "false"} {
					cmds := commands(t, c, net, tls)
					stop, err := c.Hosts[1].Capture()
					must(err)
					var jobs []*job
					for _, cmd := range cmds {
						jobs = append(jobs, start(t, cmd))
					}
					for _, j := range jobs {
						j.ends(1, "(?s).*rank 1 on node1 failed: "+errorMarker+".*")
					}
					packets, err := stop()
					must(err)
					for marker, shows := range map[string]bool{messageMarker: tls == "false", errorMarker: tls == "false" && name != "ssh"} {
						if slices.ContainsFunc(packets, func(p []byte) bool { return bytes.Contains(p, []byte(marker)) }) != shows {
							t.Errorf("on %s with tls=%q, %q should show in %d packets: %t", net, tls, marker, len(packets), shows)
						}
					}
				}
			}
		})
	}
}

func TestARemoteShellThatDoesNotEncrypt(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	for _, tls := range []string{"", "false"} {
		heard := filepath.Join(t.TempDir(), "heard")
		shell := write(t, heard+".sh", fmt.Sprintf("#!/bin/sh\ntee -a %s | %s \"$@\" | tee -a %[1]s\n", heard, c.ssh))
		start(t, c.command(tlsFlags(tls, "-ssh", shell, "-host", "node0,node1", app, "confide-and-fail")...)).ends(1, ".*"+errorMarker)
		text, err := os.ReadFile(heard)
		must(err)
		if shows := tls == "false"; bytes.Contains(text, []byte(errorMarker)) != shows || regexp.MustCompile(`"secret":"\S{43}=`).Match(text) != shows {
			t.Errorf("with tls=%q, the error and the secret should show: %t", tls, shows)
		}
	}
}

func TestProcessesThatDisagreeAboutEncryptionSayWhy(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	for _, name := range []string{"rendezvous", "Join"} {
		first, second := start(t, ways[name](t, c, "", "")[0]), start(t, ways[name](t, c, "", "false")[1])
		remedy := map[string]string{"rendezvous": "MPJ_TLS", "Join": "Config.Plaintext"}[name]
		first.ends(1, ".*process 0 refuses process 1: the processes disagree about encryption: it is on here, and off there: give all the same "+remedy)
		second.ends(1, ".*process 1 refuses process 0: the processes disagree about encryption: it is off here, and on there: give all the same "+remedy)
	}
}

func TestAFlippedBit(t *testing.T) {
	testenv.Long(t)
	testenv.Program(t, "nft")
	t.Parallel()
	// Over virtual Ethernet the kernel checks no checksum. These offsets pass a TCP header of 32 bytes.
	const inPayload, inLength = 8 * 100, 8 * (32 + 3)
	const altered = ".*encrypted data was changed on its way.*"
	for name, try := range map[string]struct {
		net, packets string
		at           int
		want         string
	}{
		"in a TCP message":  {"niodev", "tcp dport != 7000 tcp sport != 7000 meta length > 2000 numgen inc mod 1000 == 9", inPayload, altered},
		"in a TLS length":   {"niodev", fmt.Sprint("tcp dport != 7000 tcp sport != 7000 meta length ", 52+22+64+len(messageMarker), " numgen inc mod 1000 == 9"), inLength, altered},
		"in a control link": {"niodev", "tcp dport 7000 meta length > 110 numgen inc mod 1000 == 5", 8 * 50, altered},
		"in gmdev packets":  {"gmdev", "meta l4proto udp meta length > 1000 numgen inc mod 10 == 9", inPayload, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 2)
			must(c.Hosts[0].Nft(fmt.Sprintf("table ip t { chain c { type filter hook input priority 0; iif eth0 %s counter @th,%d,16 set @th,%[2]d,16 ^ 0x2000; }; }",
				try.packets, try.at)))
			var jobs []*job
			for i, h := range c.Hosts {
				jobs = append(jobs, start(t, member(h.Command(app, "confide", "30"), c.Hosts[0].Addr(0)+":7000", i, 2, "MPJ_NET="+try.net, "MPJ_HEARTBEAT=2s")))
			}
			jobs[0].ends(min(len(try.want), 1), try.want)
			rules, err := c.Hosts[0].Command("nft", "list", "ruleset").Output()
			if jobs[1].wait(); err != nil || !regexp.MustCompile(`packets [1-9]`).Match(rules) || strings.Contains(jobs[1].stderr.String(), "was delivered") {
				t.Errorf("no bit was flipped, or one got through: %s, %v, %v", rules, err, jobs[1])
			}
		})
	}
}
