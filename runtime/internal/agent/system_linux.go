package agent

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// topology groups the CPUs that we may use by "core" or by "numa" node.
// Cores of one node are neighbours in the result.
func topology(level string) ([][]int, error) {
	var allowed unix.CPUSet
	if err := unix.SchedGetaffinity(0, &allowed); err != nil {
		return nil, fmt.Errorf("-bind cannot read the CPU affinity: %w", err)
	}
	return readTopology("/sys/devices/system/cpu", &allowed, level), nil
}

func readTopology(root string, allowed *unix.CPUSet, level string) [][]int {
	type unit struct {
		node int
		core string
	}
	var order []unit
	members := map[unit][]int{}
	for cpu, left := 0, allowed.Count(); left > 0; cpu++ {
		if !allowed.IsSet(cpu) {
			continue
		}
		left--
		dir := filepath.Join(root, "cpu"+strconv.Itoa(cpu))
		var u unit
		if nodes, _ := filepath.Glob(dir + "/node[0-9]*"); len(nodes) > 0 {
			u.node, _ = strconv.Atoi(strings.TrimPrefix(filepath.Base(nodes[0]), "node"))
		}
		if level == "core" {
			u.core = dir // without a list of its siblings, a CPU is a core
			if siblings, err := os.ReadFile(dir + "/topology/thread_siblings_list"); err == nil {
				u.core = string(siblings)
			}
		}
		if members[u] == nil {
			order = append(order, u)
		}
		members[u] = append(members[u], cpu)
	}
	slices.SortStableFunc(order, func(a, b unit) int { return a.node - b.node })
	units := make([][]int, len(order))
	for i, u := range order {
		units[i] = members[u]
	}
	return units
}

// onCPUs calls start on a thread pinned to cpus, unless that is nil. A process
// started there has the affinity before its runtime counts its CPUs.
func onCPUs(cpus []int, start func() error) error {
	if cpus == nil {
		return start()
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var before, pinned unix.CPUSet
	for _, cpu := range cpus {
		pinned.Set(cpu)
	}
	err := unix.SchedGetaffinity(0, &before)
	if err == nil {
		err = unix.SchedSetaffinity(0, &pinned)
	}
	if err != nil {
		return fmt.Errorf("-bind cannot pin to CPUs %v: %w", cpus, err)
	}
	defer unix.SchedSetaffinity(0, &before) //nolint:errcheck // the thread had this mask a moment ago
	return start()
}

// inspect returns the CPU time that a process has used, in ticks, and whether a signal has stopped it.
func inspect(pid int) (used uint64, stopped bool) {
	fields := readStat("/proc/" + strconv.Itoa(pid) + "/stat")
	if len(fields) < 13 {
		return 0, false
	}
	user, _ := strconv.ParseUint(fields[11], 10, 64)
	system, _ := strconv.ParseUint(fields[12], 10, 64)
	return user + system, fields[0] == "T"
}

// runnable reports whether a thread of a process has a CPU or waits for one.
func runnable(pid int) bool {
	threads, _ := filepath.Glob("/proc/" + strconv.Itoa(pid) + "/task/*/stat")
	return slices.ContainsFunc(threads, func(path string) bool {
		fields := readStat(path)
		return len(fields) > 0 && fields[0] == "R"
	})
}

// readStat returns the fields of a stat file from the state on, or none if its process has gone.
func readStat(path string) []string {
	stat, _ := os.ReadFile(path)
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
}
