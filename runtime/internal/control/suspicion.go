package control

import (
	"encoding/json"
	"time"

	"github.com/mpjgo/mpj/internal/transport/liveness"
)

// A Question asks a process that is silent on the data network whether it has been
// able to answer there. It travels by way of the coordinator, and so does the reply.
type Question struct {
	From int `json:"from"`
	To   int `json:"to"`
	// Reply marks the answer, and Responsive is what it says: the process was
	// neither stopped nor too busy during the last heartbeat.
	Reply      bool `json:"reply,omitempty"`
	Responsive bool `json:"responsive,omitempty"`
}

// Reaches reports whether a message from the coordinator is meant for a process.
func (m *Message) Reaches(process int) bool {
	if m.Kind == CatchUp {
		return process >= m.Process
	}
	return m.Kind != Recorded && m.Kind != Asked && m.Kind != Roll || m.Process == process
}

// forward passes a Question on.
func (c *Coordinator) forward(m Message) {
	var q Question
	if json.Unmarshal(m.Data, &q) != nil || q.To < 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	q.From = m.Process
	c.broadcast(Encoded(Asked, q.To, q))
}

// judgeSuspect decides about a process that another cannot reach. After the
// release that is no failure, since the processes are closing their devices.
func (c *Coordinator) judgeSuspect(accuser int, f *Failure) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.released:
	case c.surviving:
		// Most often one of the two has died, and its agent is about to say how. Or its whole host is lost,
		// which the host's heartbeat shows up to two periods after the device's.
		time.AfterFunc(c.echoWait+2*liveness.Period(c.heartbeat), func() { c.separate(accuser, f) })
	default:
		c.failLocked(f)
	}
}
