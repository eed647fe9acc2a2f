//go:build !linux

package boot

// evicted reports false, since only Linux shows whether a process has had SIGTERM.
func evicted() bool { return false }
