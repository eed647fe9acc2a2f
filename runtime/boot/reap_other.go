//go:build !linux

package boot

// reapOrphans does nothing, since only a Linux container makes a program process 1.
func reapOrphans() {}
