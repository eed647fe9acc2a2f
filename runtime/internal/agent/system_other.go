//go:build !linux

package agent

import (
	"errors"
	"os"
)

func topology(string) ([][]int, error) { return nil, errors.New("-bind works on Linux only") }

func onCPUs(_ []int, start func() error) error { return start() }

// inspect knows nothing here, so heartbeats alone show that a process lives.
func inspect(int) (used uint64, stopped bool) { return 0, false }

func runnable(int) bool { return false }

// blockedRead cannot see a waiting reader here, and so takes it that there is one.
func blockedRead(*os.File, int, int) int { return MaxInput }

// ReapOrphans does nothing, since only a Linux container makes a program process 1.
func ReapOrphans() {}
