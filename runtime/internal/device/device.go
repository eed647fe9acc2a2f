// Package device knows the devices by name, and which choices go together.
package device

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/gmdev"
	"github.com/mpjgo/mpj/hybdev"
	"github.com/mpjgo/mpj/nativedev"
	"github.com/mpjgo/mpj/niodev"
	"github.com/mpjgo/mpj/smpdev"
	"github.com/mpjgo/mpj/xdev"
)

// The devices that run many ranks in a process.
const (
	Hybrid = "hybdev"
	Shared = "smpdev"
)

// Native is the device whose processes an MPI library's launcher starts.
const Native = "nativedev"

const defaultNet = "niodev"

// networks holds the network devices. Each runs alone, with one process per
// rank, or under hybdev.
var networks = map[string]xdev.Opener{
	"gmdev":  gmdev.Open,
	"niodev": niodev.Open,
	Native:   nativedev.Open,
}

// aliases holds MPJ Express's names.
var aliases = map[string]string{"hybrid": Hybrid, "multicore": Shared, "native": Native}

// Networks lists the names of the network devices.
func Networks() string { return strings.Join(slices.Sorted(maps.Keys(networks)), ", ") }

// A Choice is a device, and for hybdev the network device under it.
type Choice struct{ Device, Net string }

// Choose checks what a user asked for, and fills in the defaults for what is
// empty. Instances is zero unless the user set it.
func Choose(dev, net string, instances int) (Choice, error) {
	c := Choice{canonical(dev, Hybrid), canonical(net, defaultNet)}
	names := Networks()
	switch {
	case c.Device != Hybrid && c.Device != Shared && networks[c.Device] == nil:
		return c, fmt.Errorf("unknown device %q: choose one of %s, %s, %s", dev, Hybrid, Shared, names)
	case instances < 0:
		return c, fmt.Errorf("%d instances: there must be at least 1", instances)
	case c.Device == Hybrid && networks[c.Net] == nil:
		return c, fmt.Errorf("unknown network device %q: choose one of %s", net, names)
	case c.Device == Hybrid:
		return c, nil
	case net != "":
		return c, fmt.Errorf("only hybdev has a network device to choose: use hybdev in place of %s, or drop -net", c.Device)
	case instances != 0:
		return c, fmt.Errorf("only hybdev has instances: use hybdev in place of %s, or drop -instances", c.Device)
	}
	return Choice{Device: c.Device}, nil
}

func canonical(name, fallback string) string {
	name = strings.ToLower(name)
	if name == "" {
		return fallback
	}
	if full, ok := aliases[name]; ok {
		return full
	}
	return name
}

// IsNative reports whether the choice needs an MPI library.
func (c Choice) IsNative() bool { return c.Device == Native || c.Net == Native }

// Processes returns how many processes run the given ranks of one host.
func (c Choice) Processes(ranks, instances int) int {
	switch c.Device {
	case Shared:
		return 1
	case Hybrid:
		return min(max(instances, 1), ranks)
	}
	return ranks
}

// Opener returns the function that opens the device.
func (c Choice) Opener() (xdev.Opener, error) {
	c, err := Choose(c.Device, c.Net, 0)
	switch {
	case err != nil:
		return nil, err
	case c.Device == Shared:
		return smpdev.Open, nil
	case c.Net == Native:
		return func(p *xdev.Process) (xdev.Device, error) {
			p.Job().NoSharedMemory = true // the library has shared memory of its own
			return hybdev.Over(nativedev.Open)(p)
		}, nil
	case c.Device == Hybrid:
		return hybdev.Over(networks[c.Net]), nil
	}
	return networks[c.Device], nil
}
