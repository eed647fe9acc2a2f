//go:build !linux

package netfs

import "os"

// Caches reports false: only Linux's clients are known.
func Caches(*os.File) bool { return false }

// Forget does nothing here.
func Forget(*os.File) {}

// Lock does nothing here.
func Lock(*os.File, int64, int64) (unlock func()) { return func() {} }

func renewFile(*os.File)     {}
func renewPath(string)       {}
func forgetMiss(_, _ string) {}
