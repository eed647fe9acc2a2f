//go:build !linux

package durable

// syncFileSystem reports that no call flushes just one file system here.
func syncFileSystem(string) (done bool, err error) { return false, nil }
