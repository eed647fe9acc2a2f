package boot

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"time"

	"github.com/mpjgo/mpj/internal/base/units"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/device"
	"github.com/mpjgo/mpj/xdev"
)

// defaultJoinTimeout is how long a rendezvous waits for processes that a scheduler has yet to start.
const defaultJoinTimeout = 5 * time.Minute

// An environment reads the variables that stand for mpjrun's flags under other
// launchers. It keeps the first error.
type environment struct{ err error }

func (e *environment) fail(format string, args ...any) {
	if e.err == nil {
		e.err = fmt.Errorf(format, args...)
	}
}

// number returns a variable's value, or fallback if it is unset. A fallback below low makes it required.
func (e *environment) number(name string, fallback, low, high int) int {
	text := os.Getenv(name)
	if text == "" && fallback >= low {
		return fallback
	}
	n, err := strconv.Atoi(text)
	if err != nil || n < low || n > high {
		e.fail("%s must be a whole number from %d to %d, not %q", name, low, high, text)
	}
	return n
}

// setting parses a variable into to, if it is set.
func setting[T any](e *environment, name string, to *T, parse func(string) (T, error)) {
	if text := os.Getenv(name); text != "" {
		var err error
		if *to, err = parse(text); err != nil {
			e.fail("%s=%q: %w", name, text, err)
		}
	}
}

// A part is what the environment says of this process and its job.
type part struct {
	control.Settings
	index, count, ranks int
	joinTimeout, grace  time.Duration
	logger              *slog.Logger // nil for standard error
}

// readPart takes the process's index and the job's count from the named variables.
func readPart(index, count string) (part, error) {
	var e environment
	n := e.number(count, 0, 1, xdev.MaxRanks)
	i := e.number(index, -1, 0, n-1)
	return readPartOf(e, i, n)
}

// readPartOf reads the rest, for a process whose place is known.
func readPartOf(e environment, index, count int) (part, error) {
	p := part{index: index, count: count, joinTimeout: defaultJoinTimeout}
	p.Heartbeat = control.DefaultHeartbeat
	p.ranks = e.number("MPJ_RANKS", 1, 1, xdev.MaxRanks)
	setting(&e, "MPJ_REPRODUCIBLE", &p.Reproducible, parseSwitch)
	setting(&e, "MPJ_CHECK", &p.Check, parseSwitch)
	setting(&e, "MPJ_SURVIVE", &p.Survive, parseSwitch)
	shm := true
	setting(&e, "MPJ_SHM", &shm, parseSwitch)
	p.NoSharedMemory = !shm
	setting(&e, "MPJ_PSL", &p.EagerLimit, units.EagerLimit)
	setting(&e, "MPJ_BUDGET", &p.Budget, units.Budget)
	setting(&e, "MPJ_HEARTBEAT", &p.Heartbeat, units.Duration)
	setting(&e, "MPJ_GRACE", &p.grace, units.Duration)
	setting(&e, "MPJ_JOIN_TIMEOUT", &p.joinTimeout, units.Duration)
	if p.joinTimeout == 0 {
		p.joinTimeout = 1<<63 - 1
	}
	var err error
	if p.Network, err = control.ParseNetwork(os.Getenv("MPJ_IFACE"), os.Getenv("MPJ_PORTS")); err != nil {
		e.fail("MPJ_IFACE or MPJ_PORTS: %w", err)
	}
	encrypt := true
	setting(&e, "MPJ_TLS", &encrypt, parseSwitch)
	p.Network.Plaintext = !encrypt
	dev, err := device.Choose(os.Getenv("MPJ_DEV"), os.Getenv("MPJ_NET"), 0)
	if err != nil {
		e.fail("MPJ_DEV or MPJ_NET: %w", err)
	} else if dev.Processes(p.ranks*p.count, p.count) != p.count {
		e.fail("%s cannot run %d processes of %d ranks: set MPJ_DEV=hybdev", dev.Device, p.count, p.ranks)
	}
	p.Device, p.Net = dev.Device, dev.Net
	return p, e.err
}

func parseSwitch(text string) (bool, error) {
	on, err := strconv.ParseBool(text)
	if err != nil {
		return false, errors.New("give 1 or 0")
	}
	return on, nil
}
