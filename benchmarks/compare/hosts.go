package main

import (
	"fmt"
	"strconv"
	"strings"
)

// startSSH starts the hosts' servers on first need.
func (l *lab) startSSH() error {
	if l.clusterErr == nil && l.ssh == "" {
		l.ssh, l.clusterErr = l.cluster.StartSSH()
	}
	return l.clusterErr
}

func (l *lab) hostList(np int) string {
	return fmt.Sprintf("%s:%d,%s:%[2]d", l.cluster.Hosts[0].Name, np/2, l.cluster.Hosts[1].Name)
}

// checkLayout makes sure that a job talks through the network between hosts and,
// unless it asks for several instances, through memory within one. It runs an
// alltoall and reads the first host's counters: TCP within a host would show on loopback.
func (l *lab) checkLayout(j job) error {
	l.progress.show("checking the layout of %v", j)
	const block = 256 * kib
	before, err := l.sentBytes()
	if err != nil {
		return err
	}
	if _, _, err := l.output(l.command(j, "-time", "0.001", plain("alltoall", block).argument()), patience); err != nil {
		return err
	}
	after, err := l.sentBytes()
	if err != nil {
		return err
	}
	between, within := after["eth0"]-before["eth0"], after["lo"]-before["lo"]
	if between < block*j.np*j.np/4 || within > max(between/20, block) && !strings.Contains(j.flags, "-instances") {
		return fmt.Errorf("laid out wrongly: an alltoall sent %d bytes between the hosts and %d on loopback", between, within)
	}
	return nil
}

func (l *lab) sentBytes() (map[string]int, error) {
	out, err := l.cluster.Hosts[0].Command("cat", "/proc/net/dev").Output()
	sent := map[string]int{}
	for line := range strings.Lines(string(out)) {
		name, counters, _ := strings.Cut(line, ":")
		if fields := strings.Fields(counters); len(fields) > 8 {
			sent[strings.TrimSpace(name)], _ = strconv.Atoi(fields[8]) // zero fails the check
		}
	}
	return sent, err
}
