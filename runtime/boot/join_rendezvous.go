package boot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/rendezvous"
	"github.com/mpjgo/mpj/xdev"
)

const (
	envRendezvous = "MPJ_RENDEZVOUS"
	envSecret     = "MPJ_SECRET"
	envPodIndex   = "JOB_COMPLETION_INDEX" // set in a Kubernetes Indexed Job
	minSecret     = 16
	// exitDelay is how long process 0 stays for the others to learn how the job ended.
	exitDelay = time.Second
)

// joinRendezvous joins a job that environment variables describe.
func joinRendezvous() (*member, leaver, error) {
	index := "MPJ_INDEX"
	if os.Getenv(index) == "" && os.Getenv(envPodIndex) != "" {
		index = envPodIndex
	}
	var e environment
	count := e.number("MPJ_COUNT", 1, xdev.MaxRanks)
	p, err := readPart(0, count)
	if p.Survive { // one past the count comes as a newcomer
		count = xdev.MaxRanks
	}
	p.index = e.number(index, 0, count-1)
	if err = cmp.Or(e.err, err); err != nil {
		return nil, nil, err
	}
	address, secret := os.Getenv(envRendezvous), []byte(strings.TrimSpace(os.Getenv(envSecret)))
	if err := cmp.Or(checkAddress(envRendezvous, address), checkSecret(envSecret, secret)); err != nil {
		return nil, nil, err
	}
	m, leave, err := p.meetAt(context.Background(), address, nil, secret)
	if err != nil {
		return nil, nil, err
	}
	m.unfinished = func() *control.Failure {
		if !evicted() {
			return nil
		}
		return control.Failf(control.Direct, 128+int(syscall.SIGTERM), "%s got SIGTERM before its ranks returned, so the job is taken as unfinished", m.setup.Describe())
	}
	return m, func(f *control.Failure) {
		printFailure(f) // each process may have a log of its own
		leave(f)
	}, nil
}

// checkAddress and checkSecret take the name that the user knows the setting by.
func checkAddress(name, address string) error {
	host, port, err := net.SplitHostPort(address)
	if number, _ := strconv.ParseUint(port, 10, 32); err != nil || host == "" || number < 1 || number > 65535 {
		return fmt.Errorf("%s must be the host and port of process 0, such as node0:7000, not %q", name, address)
	}
	return nil
}

func checkSecret(name string, secret []byte) error {
	if len(secret) < minSecret {
		return fmt.Errorf("%s must be at least %d characters, random, and the same in every process", name, minSecret)
	}
	return nil
}

// meetAt joins the rendezvous at a checked address. Process 0 opens that, unless it is given a listener.
func (p part) meetAt(ctx context.Context, address string, listener net.Listener, secret []byte) (_ *member, _ leaver, err error) {
	host, port, _ := net.SplitHostPort(address)
	if host == "localhost" { // it may resolve to an address that loopback lacks
		host = netaddr.Loopback().Addr().String()
		address = net.JoinHostPort(host, port)
	}
	if p.index == 0 && listener == nil {
		// A name may not resolve yet, or not to an address of ours, so only loopback narrows the listener.
		if ip, _ := netip.ParseAddr(host); !ip.IsLoopback() {
			host = ""
		}
		if listener, err = netaddr.Listen(ctx, net.ListenConfig{}, host, port); err != nil {
			return nil, nil, fmt.Errorf("process 0 cannot open the rendezvous: %w", err)
		}
	}
	v := venue{listeners: []net.Listener{listener}, addresses: []string{address}, secretOf: func(int) []byte { return secret }}
	if p.index == 0 && p.Survive {
		v.door = rendezvous.Door{Open: true, Remote: !listener.Addr().(*net.TCPAddr).IP.IsLoopback()}
	}
	began, limit := time.Now(), p.joinTimeout()
	m, leave, err := p.meet(ctx, v)
	// A scheduler may start process 0 again if it dies before the job has formed.
	for err == nil && ctx.Err() == nil && m.setup == nil && m.failure != nil && errors.Is(m.failure.Err, rendezvous.ErrServerGone) && time.Since(began) < limit {
		leave(m.failure)
		p.JoinTimeout = max(limit-time.Since(began), 1)
		m, leave, err = p.meet(ctx, v)
	}
	return m, leave, err
}

// connect returns this process's link to the rendezvous, the way to leave it, and the way to give up before the job has formed.
func (p part) connect(ctx context.Context, v venue) (link *rendezvous.Link, leave leaver, giveUp func(), err error) {
	if p.index == 0 {
		server := rendezvous.Serve(v.listeners, v.secretOf, p.Job, p.count, p.joinTimeout(), v.door)
		link = server.Local()
		return link, func(*control.Failure) {
			server.Wait(max(exitDelay, p.Grace))
			server.Close()
			link.Close()
		}, func() { server.Stop(context.Cause(ctx)) }, nil
	}
	dialing, cancel := context.WithCancel(ctx)
	defer cancel()
	defer liveness.AfterFunc(p.joinTimeout(), cancel)()
	switch link, err = rendezvous.Dial(dialing, v.addresses, p.index, v.secretOf(p.index), p.Plaintext); {
	case errors.Is(err, secure.ErrEncryption):
		return nil, nil, nil, fmt.Errorf("process %d refuses process 0: %w: give all the same %s", p.index, err, p.Source.Name("-tls"))
	case err != nil:
		return nil, nil, nil, fmt.Errorf("process %d cannot reach process 0; %w", p.index, err)
	}
	return link, func(*control.Failure) { link.Close() }, func() {
		link.Post(control.Message{Kind: control.Failed, Failure: p.stoppedWaiting(ctx)})
		link.Flush(exitDelay)
		link.Close()
	}, nil
}

func (p part) stoppedWaiting(ctx context.Context) *control.Failure {
	return control.Failf(control.Direct, 1, "process %d stopped waiting for the job to form: %w", p.index, context.Cause(ctx))
}

// meet joins a rendezvous. It gives up if ctx ends before the job has formed.
func (p part) meet(ctx context.Context, v venue) (*member, leaver, error) {
	link, leave, giveUp, err := p.connect(ctx, v)
	if err != nil {
		return nil, nil, err
	}
	var silent atomic.Bool
	go func() {
		if link.Watch() {
			silent.Store(true)
			link.Close()
		}
	}()
	waiting := context.AfterFunc(ctx, giveUp)
	setup, failure := link.Join(rendezvous.Self(p.NP, p.count))
	if gaveUp := !waiting(); gaveUp && p.index != 0 { // we have hung up ourselves
		setup, failure = nil, p.stoppedWaiting(ctx)
	} else if gaveUp && failure != nil { // only its text has come back from the server
		failure.Err = worded(failure.Text, context.Cause(ctx))
	}
	m := newMember(setup, link.Post)
	m.minGrace = p.Grace
	if setup == nil {
		m.finish(failure)
		return m, leave, nil
	}
	// Each process chooses its own interfaces and ports.
	setup.Iface, setup.Ports, setup.Source = p.Iface, p.Ports, p.Source
	go func() {
		err := m.listen(link.Conn)
		cause, how := link.Explain(err, silent.Load(), p.Source)
		m.lostCoordinator.Store(true)
		m.finish(control.Failf(cause, 1, "%s %s", control.Describe(setup.Starts, 0, 1, link.Host()), how).Declaring(0, 1))
	}()
	return m, leave, nil
}
