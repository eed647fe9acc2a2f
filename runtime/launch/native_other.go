//go:build !linux

package launch

import (
	"os"
	"os/exec"
)

// shelter reports whether a library's launcher gets Ctrl-C itself.
func shelter(*exec.Cmd) bool { return isTerminal(os.Stdin) }
