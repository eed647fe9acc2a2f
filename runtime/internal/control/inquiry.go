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

// An inquiry collects the snapshots for Inquire. Its rounds are negative, and the judge's positive.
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
	if c.failure != nil || c.released || s.Usage != nil { // watching a job must change no verdict
		return nil, false
	}
	return c.judge.Answer(process, s)
}

// Inquire asks the processes what their ranks are doing, stuck or not, and waits up to limit for them. binWidth is as in
// a stall.Question. It returns the answers by process, and how many are missing. It asks nobody if the job is over.
func (c *Coordinator) Inquire(binWidth int, limit time.Duration) (answers map[int]*stall.Snapshot, silent int) {
	c.inquiring.Lock()
	defer c.inquiring.Unlock()
	c.mu.Lock()
	if c.failure != nil || c.released {
		c.mu.Unlock()
		return nil, 0
	}
	c.inquiries++
	q := &inquiry{-c.inquiries, c.alive, map[int]*stall.Snapshot{}, make(chan struct{})}
	c.inquiry = q
	c.broadcast(Encoded(Survey, 0, stall.Question{Round: q.round, Always: true, BinWidth: binWidth}))
	c.mu.Unlock()
	select {
	case <-q.complete:
	case <-time.After(limit):
	}
	c.mu.Lock()
	c.inquiry = nil
	c.mu.Unlock()
	return q.answers, q.asked - len(q.answers)
}

// Describe words the result of Inquire, in lines that each follow a newline.
func (c *Coordinator) Describe(limit time.Duration) (text string) {
	answers, silent := c.Inquire(0, limit)
	if len(answers) > 0 {
		text = "\n" + stall.Describe(answers)
	}
	if silent > 0 {
		text += fmt.Sprintf("\n  %d of %d processes did not answer: they are stopped, or their ranks have not started", silent, silent+len(answers))
	}
	return text
}

// Roster returns the placement of all the processes that the job has had, its dead ranks
// in order, and whether it is over. It comes after Place.
func (c *Coordinator) Roster() (starts, dead []int, over bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	starts = c.authority.Starts()
	for rank := range starts[len(starts)-1] {
		if c.authority.Dead(rank) {
			dead = append(dead, rank)
		}
	}
	return starts, dead, c.failure != nil || c.released
}
