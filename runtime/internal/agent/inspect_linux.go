package agent

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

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
