//go:build !linux

package launch

import "os/exec"

// tie does nothing here: ssh ends when its input does, and a build by itself.
func tie(*exec.Cmd) {}
