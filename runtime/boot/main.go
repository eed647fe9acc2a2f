package boot

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/pmix"
	"github.com/mpjgo/mpj/runtime/settings"
)

// flushLimit bounds each thing that a failing process does on its way out,
// since a full pipe could hold it for ever.
const flushLimit = 200 * time.Millisecond

// A host that lacks mpjrun has the program itself as its agent.
func init() { agent.TakeOver() }

// Main runs body once for each rank that this process has in its job, and then
// exits. It joins the job of mpjrun, of a PMI or PMIx launcher or of a rendezvous,
// whichever the environment shows, and otherwise runs one rank.
func Main(body func(*Rank) error) {
	agent.ReapOrphans()
	m, leave, err := join()
	if err != nil {
		printError(err.Error())
		exit(1)
	}
	failure := m.runToEnd(body)
	status := 0
	if failure != nil {
		status = failure.Status
		flushC() // once one process has left, the launcher may kill the others
	}
	leave(failure)
	exit(status)
}

// A leaver disconnects from the job, given its failure or nil. It prints the
// failure if nobody else will.
type leaver func(*control.Failure)

func join() (*member, leaver, error) {
	noticeNewLauncher()
	defer forgetLaunchers()
	switch {
	case os.Getenv(control.EnvPipes) != "":
		return joinAgent()
	case os.Getenv(envRendezvous) != "":
		return joinRendezvous()
	case wantsNative():
		return joinNative()
	case os.Getenv(envPMI) != "" || os.Getenv(envPMIPort) != "":
		return joinPMI()
	case os.Getenv(envAlone) == "":
		if pmix.Offered(os.Environ()) {
			return joinPMIx()
		}
		if err := foreignLauncher(); err != nil {
			return nil, nil, err
		}
	}
	return joinAlone()
}

func joinAlone() (*member, leaver, error) {
	s := settings.Settings{Job: settings.Job{NP: 1}}
	err := s.ReadVariables("MPJ_CHECK", "MPJ_SURVIVE")
	setup, setupErr := setUp(s.Job)
	if err = cmp.Or(err, setupErr); err != nil {
		return nil, nil, err
	}
	_, members := inProcess(setup)
	return members[0], printFailure, nil
}

// runToEnd runs the ranks and returns the job's failure or nil. After a failure it
// does not wait long for ranks that make no call.
func (m *member) runToEnd(body func(*Rank) error) *control.Failure {
	if m.setup == nil { // the job failed before it had formed
		return m.failure
	}
	m.fitThreads()
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		if process := m.run(body); m.failure == nil && process != nil {
			_ = process.Close() // the outcome is settled, and peers are closing too
		}
	}()
	<-m.over
	if m.failure == nil {
		<-finished
	} else if !within(m.grace(), finished) {
		flushed := make(chan struct{})
		go func() {
			defer close(flushed)
			m.flush()
		}()
		within(flushLimit, flushed)
	}
	if m.failure != nil {
		m.saveRecords()
	}
	return m.failure
}

// grace returns how long ranks have to return, now that the job has failed.
func (m *member) grace() time.Duration { return max(m.failure.Grace, m.minGrace) }

func within(limit time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}

// listen delivers what comes on conn. It returns the error that ends it.
func (m *member) listen(conn *control.Conn) error {
	for {
		msg, err := conn.Receive()
		if err != nil {
			return err
		}
		m.deliver(msg)
	}
}

func printFailure(f *control.Failure) {
	if f != nil {
		printError(f.Text)
	}
}

func printError(text string) { fmt.Fprintln(os.Stderr, "mpj:", text) }
