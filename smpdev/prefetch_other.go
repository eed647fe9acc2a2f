//go:build !amd64

package smpdev

func prefetchToRead(*slot)  {}
func prefetchToWrite(*slot) {}
