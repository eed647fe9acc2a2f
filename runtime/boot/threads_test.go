package boot

import (
	"testing"

	"github.com/mpjgo/mpj/runtime/internal/control"
)

func TestThreadsFitTheHost(t *testing.T) {
	for _, c := range []struct {
		name, device                        string
		local, hostRanks, cpus, usual, want int
	}{
		{"alone and crowded", "hybdev", 64, 64, 8, 8, 8},
		{"a CPU for each rank", "hybdev", 4, 8, 8, 8, 8},
		{"a share of a crowded host", "hybdev", 4, 16, 8, 8, 2},
		{"bound to one core", "niodev", 1, 8, 8, 1, 1},
		{"native and bound to one core", "nativedev", 1, 8, 8, 1, 2},
		{"native and crowded", "nativedev", 1, 16, 8, 8, 1},
	} {
		var s control.Setup
		s.Device, s.Starts, s.HostRanks, s.CPUs = c.device, []int{0, c.local}, c.hostRanks, c.cpus
		if got := threadsFor(&s, c.usual); got != c.want {
			t.Errorf("%s: %d threads, want %d", c.name, got, c.want)
		}
	}
}
