//go:build !linux

package launch

import (
	"os"
	"os/exec"
)

// tieLauncher reports whether a library's launcher gets Ctrl-C itself.
func tieLauncher(*exec.Cmd) bool { return isTerminal(os.Stdin) }
