//go:build !(cgo && (openmpi || mpich || mpiabi))

package libmpi

// IsStarted reports whether this process has initialized a library.
func IsStarted() bool { return false }

// IsStopped reports whether this process has finalized a library.
func IsStopped() bool { return false }

// FlushStreams does nothing, since the program links no library.
func FlushStreams() {}

// RunExitHandlers does nothing, since the program links no library.
func RunExitHandlers() {}
