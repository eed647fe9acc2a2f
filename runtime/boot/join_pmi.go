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

const envPMI = "PMI_FD"

// joinPMI joins the job of mpiexec or srun. PMI only arranges a rendezvous, so
// that such a job starts, fails and ends as any other does.
func joinPMI() (*member, leaver, error) {
	var e environment
	fd := e.number(envPMI, -1, 0, 1<<30)
	p, err := readPart("PMI_RANK", "PMI_SIZE")
	if err = cmp.Or(e.err, err); err != nil {
		return nil, nil, err
	}
	client, err := pmi.Open(inherit(uintptr(fd)))
	if err != nil {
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

// arrange has process 0 open a rendezvous, and returns to every process its
// secret followed by its addresses.
func (p part) arrange(client *pmi.Client) (listeners []net.Listener, words []string, err error) {
	machine := []byte(rendezvous.Self(p.ranks, p.count).Machine)
	if err := client.Put("mpj-machine-"+strconv.Itoa(p.index), machine); err != nil {
		return nil, nil, err
	}
	if err := client.Barrier(); err != nil {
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
