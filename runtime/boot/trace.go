package boot

import (
	"os"
	"path/filepath"
	"strconv"
	"sync"

	"github.com/mpjgo/mpj/internal/observe/trace"
	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

// startRecording starts the recorder, if -trace, -report or -cpuprofile asks for one.
func (m *member) startRecording() {
	s := m.setup
	if s.Recording == nil {
		return
	}
	post := m.post
	if s.Recording.Dir != nil {
		post = spool(filepath.Join(string(s.Recording.Dir), strconv.Itoa(s.Process)))
	}
	recorder := trace.NewProcess(*s.Recording, s.Starts, s.Process, s.Host, func(batch []byte) {
		post(control.Message{Kind: control.Records, Process: s.Process, Data: batch})
	})
	if s.Recording.CPU {
		if err := recorder.StartCPUProfile(); err != nil {
			printError(s.Describe() + " is left out of -cpuprofile: " + err.Error())
		}
	}
	m.recorder.Store(recorder)
	recorder.Start(m.over)
}

// record gives the rank its recorder, if there is one, until the function returned is called.
func (r *Rank) record() (end func()) {
	recorder := r.member.recorder.Load()
	if recorder == nil {
		return func() {}
	}
	own := recorder.Rank(r.Endpoint.Rank())
	if !r.member.setup.Recording.OnlyCPU {
		r.Trace = own
	}
	own.Begin()
	return own.End
}

// flushRecords sends what is left, ahead of whatever the process posts next.
func (m *member) flushRecords() {
	if recorder := m.recorder.Load(); recorder != nil {
		recorder.StopCPUProfile()
		recorder.Flush()
	}
}

// spool returns a function that appends messages to a new file. A job goes on
// without its records, so a failure is only printed.
func spool(path string) func(control.Message) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	var once sync.Once
	return func(msg control.Message) {
		if err == nil {
			err = control.Write(file, msg)
		}
		if err != nil {
			once.Do(func() { printError("cannot keep the records for -trace or -report: " + err.Error()) })
		}
	}
}

// saveRecords sends what is left when the job has failed, and waits for it to arrive.
func (m *member) saveRecords() {
	if recorder := m.recorder.Load(); recorder != nil {
		recorder.StopCPUProfile()
		within(agent.KillDelay, recorder.Flush())
	}
}
