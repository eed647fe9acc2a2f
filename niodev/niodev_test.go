package niodev

import (
	"testing"

	"github.com/mpjgo/mpj/xdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

func TestConformance(t *testing.T) {
	devtest.Run(t, devtest.InProcess(Open, devtest.OnePerProcess))
}

// TLS also exercises the portable carrier, which is all that other systems have.
func TestConformanceUnderTLS(t *testing.T) {
	devtest.Run(t, devtest.InProcess(func(p *xdev.Process) (xdev.Device, error) {
		p.Job().Network.TLS = true
		return Open(p)
	}, devtest.OnePerProcess))
}
