package ipcdev_test

import (
	"testing"

	"github.com/mpjgo/mpj/ipcdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

func TestConformance(t *testing.T) {
	devtest.Run(t, devtest.InProcess(ipcdev.Open, devtest.OnePerProcess))
}
