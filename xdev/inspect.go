package xdev

import "github.com/mpjgo/mpj/internal/base/wait"

// A Carrier is a Device that carries messages between processes, and counts
// them. A job of several processes gets deadlock reports only on a Carrier.
type Carrier interface {
	// Traffic returns how many frames, of any kind, this process has queued for
	// other processes and has finished acting on. The sums over the job are equal
	// when nothing is in flight, and only then.
	Traffic() (sent, consumed uint64)
}

// Unmatched returns up to limit of the oldest messages that no receive has
// matched. Only their Envelope and Size are set.
func (e *Endpoint) Unmatched(limit int) []Message {
	e.catchUp()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.drainAllLocked()
	messages := make([]Message, min(limit, e.unexpected.len))
	for i, en := 0, e.unexpected.first; i < len(messages); i, en = i+1, en.next {
		messages[i].Envelope, messages[i].Size = en.message.Envelope, en.message.Size
	}
	return messages
}

// subject is a request as its signal stands for it.
type subject Request

var goalKinds = [...]wait.GoalKind{kindOther: wait.Unknown, kindStep: wait.Unknown, kindSend: wait.Sending, kindRecv: wait.Receiving}

func (r *subject) Goal() wait.Goal {
	if r.kind == kindOther && r.Work != nil {
		return r.Work.Goal()
	}
	return (*Request)(r).Goal()
}

// Goal returns what a wait for a send or a receive is for.
func (r *Request) Goal() wait.Goal {
	return wait.Goal{Kind: goalKinds[r.kind], Context: r.Context, Peer: r.Peer, Source: int(r.Source), Tag: r.Tag}
}
