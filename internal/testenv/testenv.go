// Package testenv tells tests what the machine offers. A test that lacks
// something skips and says why; in CI, which installs everything, it fails.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// Missing ends a test that cannot run here, for the given reason.
func Missing(t testing.TB, format string, args ...any) {
	t.Helper()
	reason := fmt.Sprintf(format, args...)
	if os.Getenv("CI") == "true" {
		t.Fatal(reason)
	}
	t.Skip(reason)
}

// Program returns the path of a program that the test needs.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		Missing(t, "this test needs %s: %v", name, err)
	}
	return path
}

// Root ends the test unless it runs as root.
func Root(t testing.TB) {
	t.Helper()
	if os.Geteuid() != 0 {
		Missing(t, "this test needs root")
	}
}

// Long skips a test that takes much time or memory, unless MPJ_TEST_LONG is set.
func Long(t testing.TB) {
	t.Helper()
	if !IsLong() {
		t.Skip("this test is long: set MPJ_TEST_LONG=1 to run it")
	}
}

// IsLong reports whether long tests run, for those that have a quick size and a full one.
func IsLong() bool { return os.Getenv("MPJ_TEST_LONG") != "" }
