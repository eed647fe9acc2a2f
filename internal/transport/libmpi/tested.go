//go:build cgo && (openmpi || mpich || mpiabi)

package libmpi

import (
	"fmt"
	"os"
)

// EnvTest is set for a test binary that the library's launcher starts.
const EnvTest = "MPJ_TEST_NATIVE"

// Test runs the tests of such a binary, which every process must run in the
// same order, and returns its exit status.
func Test(run func() int) int {
	os.Unsetenv(EnvTest)
	w, err := Start()
	if err == nil {
		w.Tested = true
		if status := run(); status != 0 {
			return status
		}
		err = w.Stop()
		RunExitHandlers()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}
