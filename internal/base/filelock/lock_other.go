//go:build (!unix && !windows) || aix

package filelock

import "os"

// TryAlone reports that nobody else has a lock, since this system has none.
func TryAlone(*os.File) bool { return true }
