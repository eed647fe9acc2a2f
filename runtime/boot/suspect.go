package boot

import (
	"encoding/json"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/xdev"
)

// suspects holds the peers that this process's devices cannot reach.
//
// No rank hears of them from here. A suspicion goes to the coordinator, whose End
// gives every rank the same cause, usually a failure that broke the connection.
// Under -survive, the coordinator declares a death instead.
type suspects struct {
	scheduler liveness.Scheduler

	mu    sync.Mutex // guards peers
	peers map[int]suspect
}

type suspect struct {
	asked      time.Time // when the last Question was sent
	waiting    bool      // it has had no reply yet
	responsive bool      // what the reply said
	reported   bool      // the coordinator has been told
}

// reportingOpener wraps an opener, so that its devices report to this member until the job is over.
func (m *member) reportingOpener(open xdev.Opener) xdev.Opener {
	return func(p *xdev.Process) (xdev.Device, error) {
		m.connectRecovery(p)
		m.suspects.peers = map[int]suspect{}
		remove := p.SetJudge(func(s xdev.Suspicion) { m.suspect(p.Job(), s) })
		device, err := open(p)
		if err != nil {
			remove()
			return nil, err
		}
		go func() {
			defer remove()
			if p.Job().Processes() > 1 || m.setup.Remote {
				m.suspects.scheduler.Run(m.setup.Heartbeat, p.Failed())
			}
			<-p.Failed()
		}()
		return device, nil
	}
}

// suspect takes a device's report. A broken connection goes to the coordinator at
// once. Silence goes there only if it lasted through a heartbeat in which both
// processes could have spoken, for then the path between them is at fault.
// A peer that is frozen or dead never replies, and the coordinator finds that out itself.
//
// It posts from new goroutines, since the coordinator may be in this process and call the device.
func (m *member) suspect(job *xdev.Job, s xdev.Suspicion) {
	m.suspects.mu.Lock()
	defer m.suspects.mu.Unlock()
	peer := m.suspects.peers[s.Process]
	switch {
	case peer.reported:
	case s.Silence > 0 && (peer.waiting || !m.suspects.scheduler.Responsive()):
	case s.Silence > 0 && (!peer.responsive || time.Since(peer.asked) > s.Silence): // or the reply was about an earlier silence
		peer = suspect{asked: time.Now(), waiting: true}
		go m.post(control.Encoded(control.Ask, job.Process, control.Question{To: s.Process}))
	default:
		peer.reported = true
		f := control.Failf(control.Echo, 1, "%s: %w: %s: %w", m.setup.Describe(), xdev.ErrProcFailed, job.Describe(s.Process), s.Err)
		go m.post(control.Message{Kind: control.Suspect, Process: job.Process, Failure: f.Declaring(s.Process, 1)})
	}
	m.suspects.peers[s.Process] = peer
}

// asked takes a Question or its reply.
func (m *member) asked(data []byte) {
	var q control.Question
	if json.Unmarshal(data, &q) != nil {
		return
	}
	if !q.Reply {
		reply := control.Question{To: q.From, Reply: true, Responsive: m.suspects.scheduler.Responsive()}
		m.post(control.Encoded(control.Ask, m.setup.Process, reply))
		return
	}
	m.suspects.mu.Lock()
	defer m.suspects.mu.Unlock()
	if peer := m.suspects.peers[q.From]; peer.waiting {
		peer.waiting, peer.responsive = false, q.Responsive
		m.suspects.peers[q.From] = peer
	}
}

// failProcess gives the job's failure to the ranks, and records whom it declares dead.
func failProcess(p *xdev.Process, f *control.Failure) {
	p.Fail(jobError(f))
	table := p.Table()
	for _, process := range f.Dead {
		if uint(process) < uint(table.Processes()) {
			table.MarkDead(process)
		}
	}
}
