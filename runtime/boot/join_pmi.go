package boot

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/pmi"
	"github.com/mpjgo/mpj/runtime/internal/rendezvous"
)

const (
	envPMI = "PMI_FD"
	// slowJoin is how long we wait for the other processes before we say so.
	slowJoin = 10 * time.Second
)

// joinPMI joins the job of mpiexec or srun. PMI only arranges a rendezvous, so
// that such a job starts, fails and ends as any other does.
func joinPMI() (*member, leaver, error) {
	var e environment
	fd := e.number(envPMI, -1, 0, 1<<30)
	p, err := readPart("PMI_RANK", "PMI_SIZE")
	if e.err != nil {
		return nil, nil, e.err
	}
	// Hydra ends the job for a process that leaves only if it has been greeted.
	client, openErr := pmi.Open(inherit(uintptr(fd)))
	if err = cmp.Or(err, openErr); err != nil {
		return nil, nil, err
	}
	listeners, words, err := p.arrange(client)
	if err != nil {
		return nil, nil, err
	}
	// Every process runs by now, so one that does not come has no path.
	if os.Getenv("MPJ_JOIN_TIMEOUT") == "" {
		p.joinTimeout = max(2*p.Heartbeat, 2*control.DefaultHeartbeat)
	}
	m, leave, err := p.meet(listeners, words[1:], []byte(words[0]))
	return m, func(f *control.Failure) {
		speaks := p.index == 0 || p.index == 1 && m.orphaned.Load() // the job has one output, and gets one message
		if speaks {
			announce(f)
		}
		leave(f)
		// If these fail the launcher has gone, or kills the job when we exit.
		if f != nil && f.Cause == control.Lost && speaks {
			time.Sleep(farewell)       // Hydra drops the output that it has not passed on by then
			_ = client.Abort(f.Status) // only the launcher can remove a frozen process
		} else {
			_ = client.Finalize()
		}
	}, err
}

// awaitOthers is a barrier with a time limit. Hydra lets it wait for ever for a
// process that has exited before joining, and has no way to ask which that is.
func (p part) awaitOthers(client *pmi.Client) error {
	const why = "a process has not called mpi.Main, or exited before it did"
	arrived := make(chan error, 1)
	go func() { arrived <- client.Barrier() }()
	slow, limit := time.After(slowJoin), time.After(p.joinTimeout)
	for {
		select {
		case err := <-arrived:
			return err
		case <-slow:
			if p.index <= 1 { // process 0 may be the one
				complain(fmt.Sprintf("process %d is still waiting for the job to form: %s", p.index, why))
			}
		case <-limit:
			return fmt.Errorf("the job did not form within %v (MPJ_JOIN_TIMEOUT sets the limit): %s", p.joinTimeout, why)
		}
	}
}

// arrange has process 0 open a rendezvous, and returns to every process its
// secret followed by its addresses.
func (p part) arrange(client *pmi.Client) (listeners []net.Listener, words []string, err error) {
	machine := []byte(rendezvous.Self(p.ranks, p.count).Machine)
	if err := client.Put("mpj-machine-"+strconv.Itoa(p.index), machine); err != nil {
		return nil, nil, err
	}
	if err := p.awaitOthers(client); err != nil {
		return nil, nil, err
	}
	if p.index == 0 {
		for i := 1; i < p.count && !p.Network.Remote; i++ {
			other, err := client.Get("mpj-machine-" + strconv.Itoa(i))
			if err != nil {
				return nil, nil, err
			}
			p.Network.Remote = !bytes.Equal(other, machine)
		}
		if listeners, err = rendezvous.Listen(p.Network); err != nil {
			return nil, nil, fmt.Errorf("process 0 cannot open the rendezvous: %w", err)
		}
		text := rand.Text()
		for _, l := range listeners {
			text += " " + l.Addr().String()
		}
		if err := client.Put("mpj-rendezvous", []byte(text)); err != nil {
			return nil, nil, err
		}
	}
	if err := client.Barrier(); err != nil {
		return nil, nil, err
	}
	text, err := client.Get("mpj-rendezvous")
	return listeners, strings.Split(string(text), " "), err
}
