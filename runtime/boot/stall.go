package boot

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/mpjgo/mpj/internal/base/units"
	"github.com/mpjgo/mpj/internal/observe/stall"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/xdev"
)

// policy says how this process watches for a deadlock.
func (m *member) policy() (stall.Policy, error) {
	p := stall.Policy{Patience: stall.DefaultPatience, Fatal: m.setup.Check || m.endsDeadlock, Unbuffered: m.setup.Check}
	if text := os.Getenv("MPJ_DEADLOCK"); text != "" && !m.ignoresEnv {
		patience, err := units.Duration(text)
		if err != nil {
			return p, fmt.Errorf("MPJ_DEADLOCK=%q: %w", text, err)
		}
		p.Patience = cmp.Or(patience, -1)
	}
	return p, nil
}

func (m *member) startMonitor(process *xdev.Process, policy stall.Policy) *stall.Monitor {
	return stall.Start(process, policy, func(p stall.Pulse) { m.post(control.Encoded(control.Calm, m.setup.Process, p)) })
}

// answer replies to a Survey. It may call the coordinator, so it runs on a goroutine of its own.
func (m *member) answer(data []byte, asked time.Time) {
	m.mu.Lock()
	monitor := m.monitor
	m.mu.Unlock()
	var q stall.Question
	if monitor != nil && json.Unmarshal(data, &q) == nil {
		m.post(control.Encoded(control.Snapshot, m.setup.Process, monitor.Snapshot(q, asked)))
	}
}

// Fail ends the job for a fault that a check has found, and returns once the
// process knows that, so that no later error of this rank is blamed instead.
func (r *Rank) Fail(err error) {
	r.fail(control.Direct, 1, "failed: %w", err)
	<-r.Endpoint.Process().Failed()
}
