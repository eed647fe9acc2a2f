//go:build !linux

package netns

import (
	"errors"
	"os/exec"
)

var errLinux = errors.New("network namespaces need Linux")

func isolate(*Host) error { return errLinux }

// Do calls f on the host's network, on Linux.
func (*Host) Do(func() error) error { return errLinux }

func tie(*exec.Cmd) {}
