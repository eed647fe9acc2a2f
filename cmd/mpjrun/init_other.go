//go:build !linux

package main

// actAsInit does nothing: only in a Linux container is mpjrun PID 1.
func actAsInit() {}
