package boot

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/rendezvous"
)

const (
	envRendezvous = "MPJ_RENDEZVOUS"
	envSecret     = "MPJ_SECRET"
	minSecret     = 16
	// farewell is how long process 0 stays for the others to hear how the job ended.
	farewell = time.Second
)

// joinRendezvous joins a job that environment variables describe.
func joinRendezvous() (*member, leaver, error) {
	index := "MPJ_INDEX"
	if os.Getenv(index) == "" && os.Getenv("JOB_COMPLETION_INDEX") != "" {
		index = "JOB_COMPLETION_INDEX" // of a Kubernetes indexed job
	}
	p, err := readPart(index, "MPJ_COUNT")
	if err != nil {
		return nil, nil, err
	}
	address, secret := os.Getenv(envRendezvous), []byte(strings.TrimSpace(os.Getenv(envSecret)))
	host, port, err := net.SplitHostPort(address)
	if number, _ := strconv.ParseUint(port, 10, 32); err != nil || host == "" || number < 1 || number > 65535 {
		return nil, nil, fmt.Errorf("%s must be the host and port of process 0, such as node0:7000, not %q", envRendezvous, address)
	}
	if len(secret) < minSecret {
		return nil, nil, fmt.Errorf("%s must be at least %d characters, random, and the same in every process", envSecret, minSecret)
	}
	var listeners []net.Listener
	if p.index == 0 {
		// A name may not resolve yet, or not to an address of ours, so only loopback narrows the listener.
		if ip, _ := netip.ParseAddr(host); !ip.IsLoopback() && host != "localhost" {
			host = ""
		}
		l, err := net.Listen("tcp", net.JoinHostPort(host, port))
		if err != nil {
			return nil, nil, fmt.Errorf("process 0 cannot open the rendezvous: %w", err)
		}
		listeners = append(listeners, l)
	}
	m, leave, err := p.meet(listeners, []string{address}, secret)
	return m, func(f *control.Failure) {
		announce(f) // each process may have a log of its own
		leave(f)
	}, err
}

// meet joins a rendezvous. Process 0 serves it on listeners, and the others look for it at addresses.
func (p part) meet(listeners []net.Listener, addresses []string, secret []byte) (*member, leaver, error) {
	var link *rendezvous.Link
	var leave leaver
	if p.index == 0 {
		server := rendezvous.Serve(listeners, secret, p.Settings, p.count, p.joinTimeout)
		link, leave = server.Local(), func(*control.Failure) { server.Wait(farewell) }
	} else {
		var err error
		if link, err = rendezvous.Dial(addresses, secret, p.joinTimeout, p.Heartbeat); err != nil {
			return nil, nil, fmt.Errorf("process %d %w", p.index, err)
		}
		leave = func(*control.Failure) { link.Close() }
	}
	conn := link.Conn
	silent := make(chan struct{})
	go func() {
		if link.Watch(p.Heartbeat, nil) {
			close(silent)
			link.Close()
		}
	}()
	setup, failure := rendezvous.Join(conn, p.index, rendezvous.Self(p.ranks, p.count), secret)
	m := newMember(setup, conn.Post)
	if failure != nil {
		m.finish(failure)
		return m, leave, nil
	}
	// Interfaces and ports are each machine's own affair.
	setup.Network.Interfaces, setup.Network.MinPort, setup.Network.MaxPort = p.Network.Interfaces, p.Network.MinPort, p.Network.MaxPort
	setup.Network.TLS = setup.Network.TLS || p.Network.TLS
	go func() {
		_ = m.listen(conn) // how it ended is told below
		cause, how := control.Exited, "exited or was killed in mid-job"
		select {
		case <-silent:
			cause, how = control.Lost, fmt.Sprintf("has been silent for %v (MPJ_HEARTBEAT sets the limit)", p.Heartbeat)
		default:
		}
		m.orphaned.Store(true)
		m.finish(control.Failf(cause, 1, "%s %s", control.Describe(setup.Starts, 0, 1, link.Host()), how).Declaring(0, 1))
	}()
	return m, leave, nil
}
