package agent

import (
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
