package launch

import (
	"os/exec"
	"syscall"
)

// signalOnOurDeath has the kernel send s to cmd if the launcher dies. The kernel watches the
// starting thread, and none of ours ends, since no goroutine exits locked to one.
func signalOnOurDeath(cmd *exec.Cmd, s syscall.Signal) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: s}
}
