package control

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/mpjgo/mpj/internal/observe/stall"
)

// Encoded returns a message whose Data is v as JSON.
func Encoded(kind Kind, process int, v any) Message {
	data, _ := json.Marshal(v) // the types of package stall always encode
	return Message{Kind: kind, Process: process, Data: data}
}

// An inquiry collects the snapshots for Describe. Its rounds are negative, and the judge's positive.
type inquiry struct {
	round    int
	asked    int // processes
	answers  map[int]*stall.Snapshot
	complete chan struct{}
}

// consult takes a Calm or a Snapshot. One that cannot be read only delays a report.
func (c *Coordinator) consult(m Message) {
	var pulse stall.Pulse
	var snapshot stall.Snapshot
	switch {
	case m.Kind == Calm && json.Unmarshal(m.Data, &pulse) == nil:
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.authority.AwaitsNewcomers() { // which is no deadlock
			return
		}
		if question, ok := c.judge.Calm(m.Process, pulse); ok && c.failure == nil && !c.released {
			c.broadcast(Encoded(Survey, 0, question))
		}
	case m.Kind == Snapshot && json.Unmarshal(m.Data, &snapshot) == nil:
		if report, fatal := c.weigh(m.Process, &snapshot); fatal {
			c.Fail(Failf(Deadlock, 1, "%w", report))
		} else if report != nil {
			c.Say(report.Error())
		}
	}
}

func (c *Coordinator) weigh(process int, s *stall.Snapshot) (report error, fatal bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if q := c.inquiry; q != nil && s.Round == q.round && q.answers[process] == nil {
		if q.answers[process] = s; len(q.answers) == q.asked {
			close(q.complete)
		}
	}
	if c.failure != nil || c.released {
		return nil, false
	}
	return c.judge.Answer(process, s)
}

// Describe asks the processes what their ranks are doing, stuck or not, and
// waits up to limit for them. It returns lines that each follow a newline, or
// nothing if the job is over.
func (c *Coordinator) Describe(limit time.Duration) string {
	c.inquiring.Lock()
	defer c.inquiring.Unlock()
	c.mu.Lock()
	if c.failure != nil || c.released {
		c.mu.Unlock()
		return ""
	}
	c.inquiries++
	q := &inquiry{-c.inquiries, c.alive, map[int]*stall.Snapshot{}, make(chan struct{})}
	c.inquiry = q
	c.broadcast(Encoded(Survey, 0, stall.Question{Round: q.round, Always: true}))
	c.mu.Unlock()
	select {
	case <-q.complete:
	case <-time.After(limit):
	}
	c.mu.Lock()
	c.inquiry = nil
	c.mu.Unlock()
	var text string
	if len(q.answers) > 0 {
		text = "\n" + stall.Describe(q.answers)
	}
	if silent := q.asked - len(q.answers); silent > 0 {
		text += fmt.Sprintf("\n  %d of %d processes did not answer: they are stopped, or their ranks have not started", silent, q.asked)
	}
	return text
}
