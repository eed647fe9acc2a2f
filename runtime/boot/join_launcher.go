package boot

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/rendezvous"
)

const (
	// errorMark begins a value that holds an error, in place of a machine or a rendezvous.
	errorMark = "\x00"
	// slowJoin is how long we wait for the other processes before we say so.
	slowJoin = 10 * time.Second
)

// A launcher is a client of PMI or PMIx.
type launcher interface {
	Put(key string, value []byte) error
	Get(process int, key string) ([]byte, error)
	Barrier() error
	Finalize() error
	Abort(status int) error
}

// joinLauncher joins the job of mpiexec, mpirun or srun. The launcher only
// arranges a rendezvous, so that such a job starts, fails and ends as any other does.
func joinLauncher(client launcher, index, count int) (*member, leaver, error) {
	p, err := readPartOf(environment{}, index, count)
	listeners, words, err := p.shareRendezvous(client, err)
	if err != nil {
		return nil, nil, err
	}
	// Every process runs by now, so one that does not connect cannot reach process 0.
	if os.Getenv("MPJ_JOIN_TIMEOUT") == "" {
		p.joinTimeout = max(2*p.Heartbeat, 2*control.DefaultHeartbeat)
	}
	m, leave, err := p.meet(listeners, words[1:], []byte(words[0]))
	return m, func(f *control.Failure) {
		reports := p.index == 0 || p.index == 1 && m.lostCoordinator.Load() // the job has one output, and gets one message
		if reports {
			printFailure(f)
		}
		leave(f)
		// If these fail the launcher has gone, or kills the job when we exit.
		if f != nil && f.Cause == control.Lost && reports {
			time.Sleep(exitDelay)      // Hydra drops the output that it has not passed on by then
			_ = client.Abort(f.Status) // only the launcher can remove a frozen process
		} else {
			_ = client.Finalize()
		}
	}, err
}

// awaitOthers is a barrier with a time limit. Hydra lets it wait for ever for a
// process that has exited before joining, and has no way to ask which that is.
func (p part) awaitOthers(client launcher) error {
	const why = "a process has not called mpi.Main, or exited before it did"
	arrived := make(chan error, 1)
	go func() { arrived <- client.Barrier() }()
	slow, limit := time.After(slowJoin), make(chan struct{})
	defer liveness.AfterFunc(p.joinTimeout, func() { close(limit) })()
	for {
		select {
		case err := <-arrived:
			return err
		case <-slow:
			if p.index <= 1 { // process 0 may be the one
				printError(fmt.Sprintf("process %d is still waiting for the job to form: %s", p.index, why))
			}
		case <-limit:
			return fmt.Errorf("the job did not form within %v (MPJ_JOIN_TIMEOUT sets the limit): %s", p.joinTimeout, why)
		}
	}
}

// shareRendezvous has process 0 open a rendezvous, and returns to every process its
// secret followed by its addresses. A process that cannot take part gives the reason
// as own. Then all return an error, since not every launcher ends a job when one process exits.
func (p part) shareRendezvous(client launcher, own error) (listeners []net.Listener, words []string, err error) {
	machine := rendezvous.Self(p.ranks, p.count).Machine
	if own != nil {
		machine = fmt.Sprintf("%sprocess %d cannot start: %.1000v", errorMark, p.index, own)
	}
	if err = client.Put("mpj-machine-"+strconv.Itoa(p.index), []byte(machine)); err == nil {
		err = p.awaitOthers(client)
	}
	if err == nil && p.index == 0 {
		var text string
		if listeners, text, err = p.openRendezvous(client); err != nil {
			text = fmt.Sprintf("%s%.2000v", errorMark, err)
		}
		err = client.Put("mpj-rendezvous", []byte(text))
	}
	if err == nil {
		err = client.Barrier()
	}
	if err != nil {
		return nil, nil, cmp.Or(own, err)
	}
	text, err := getText(client, 0, "mpj-rendezvous")
	if err != nil {
		_ = client.Finalize() // or Hydra kills the others before they have said why
	}
	return listeners, strings.Split(text, " "), cmp.Or(own, err)
}

// openRendezvous listens where the other processes can reach, and returns the text that tells them.
func (p part) openRendezvous(client launcher) ([]net.Listener, string, error) {
	machines := map[string]bool{}
	for i := range p.count {
		machine, err := getText(client, i, "mpj-machine-"+strconv.Itoa(i))
		if err != nil {
			return nil, "", err
		}
		machines[machine] = true
	}
	p.Network.Remote = len(machines) > 1
	listeners, err := rendezvous.Listen(p.Network)
	if err != nil {
		return nil, "", fmt.Errorf("process 0 cannot open the rendezvous: %w", err)
	}
	text := rand.Text()
	for _, l := range listeners {
		text += " " + l.Addr().String()
	}
	return listeners, text, nil
}

// getText returns a value, or the error that was put in its place.
func getText(client launcher, process int, key string) (string, error) {
	value, err := client.Get(process, key)
	if reason, failed := strings.CutPrefix(string(value), errorMark); failed {
		return "", errors.New(reason)
	}
	return string(value), err
}
