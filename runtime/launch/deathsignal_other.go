//go:build !linux

package launch

import (
	"os/exec"
	"syscall"
)

// signalOnOurDeath does nothing, as only Linux can.
func signalOnOurDeath(*exec.Cmd, syscall.Signal) {}
