package niodev

import (
	"testing"

	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/xdev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

func TestConformance(t *testing.T) {
	devtest.Run(t, devtest.InProcess(Open, devtest.OnePerProcess))
}

func with(o options) xdev.Opener {
	return func(p *xdev.Process) (xdev.Device, error) { return open(p, o) }
}

func TestConformanceUnderTLS(t *testing.T) {
	devtest.Run(t, devtest.InProcess(with(options{encryption: secure.Always}), devtest.OnePerProcess))
}

// The portable carrier is all that other systems have.
func TestConformanceOfThePortableCarrier(t *testing.T) {
	devtest.Run(t, devtest.InProcess(with(options{encryption: secure.Always, portable: true}), devtest.OnePerProcess))
}
