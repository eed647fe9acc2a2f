//go:build !linux

package wait

import "runtime"

func yieldThread() { runtime.Gosched() }

func changeCPU() {}

// CPUs returns how many CPUs this process may keep busy.
func CPUs() int { return runtime.NumCPU() }
