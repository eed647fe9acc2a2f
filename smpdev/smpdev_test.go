package smpdev_test

import (
	"runtime"
	"testing"

	"github.com/mpjgo/mpj/smpdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

func TestConformance(t *testing.T) {
	// Enough threads that four ranks spin, and so share inboxes, on any machine.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(4))
	devtest.Run(t, devtest.InProcess(smpdev.Open, func(ranks int) []int { return []int{0, ranks} }))
}
