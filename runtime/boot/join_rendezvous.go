package boot

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/rendezvous"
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
	p, err := readPart(index, "MPJ_COUNT")
	if err != nil {
		return nil, nil, err
	}
	address, secret := os.Getenv(envRendezvous), []byte(strings.TrimSpace(os.Getenv(envSecret)))
	if err := checkRendezvous(envRendezvous, address, envSecret, secret); err != nil {
		return nil, nil, err
	}
	m, leave, err := p.meetAt(context.Background(), address, secret)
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

// checkRendezvous checks an address and a secret, each after the name that the user knows it by.
func checkRendezvous(addressName, address, secretName string, secret []byte) error {
	host, port, err := net.SplitHostPort(address)
	if number, _ := strconv.ParseUint(port, 10, 32); err != nil || host == "" || number < 1 || number > 65535 {
		return fmt.Errorf("%s must be the host and port of process 0, such as node0:7000, not %q", addressName, address)
	}
	if len(secret) < minSecret {
		return fmt.Errorf("%s must be at least %d characters, random, and the same in every process", secretName, minSecret)
	}
	return nil
}

// meetAt joins the rendezvous at a checked address, which process 0 opens.
func (p part) meetAt(ctx context.Context, address string, secret []byte) (*member, leaver, error) {
	host, port, _ := net.SplitHostPort(address)
	if host == "localhost" { // it may resolve to an address that loopback lacks
		host = netaddr.Loopback().Addr().String()
		address = net.JoinHostPort(host, port)
	}
	var listeners []net.Listener
	if p.index == 0 {
		// A name may not resolve yet, or not to an address of ours, so only loopback narrows the listener.
		if ip, _ := netip.ParseAddr(host); !ip.IsLoopback() {
			host = ""
		}
		l, err := netaddr.Listen(ctx, net.ListenConfig{}, host, port)
		if err != nil {
			return nil, nil, fmt.Errorf("process 0 cannot open the rendezvous: %w", err)
		}
		listeners = append(listeners, l)
	}
	began, limit := time.Now(), p.joinTimeout
	m, leave, err := p.meetUntil(ctx, listeners, []string{address}, secret)
	// A scheduler may start process 0 again if it dies before the job has formed.
	for err == nil && ctx.Err() == nil && m.setup == nil && errors.Is(m.failure.Err, rendezvous.ErrServerGone) && time.Since(began) < limit {
		leave(m.failure)
		p.joinTimeout = limit - time.Since(began)
		m, leave, err = p.meetUntil(ctx, nil, []string{address}, secret)
	}
	return m, leave, err
}

// meet joins a rendezvous. Process 0 serves it on listeners, and the others look for it at addresses.
func (p part) meet(listeners []net.Listener, addresses []string, secret []byte) (*member, leaver, error) {
	return p.meetUntil(context.Background(), listeners, addresses, secret)
}

// meetUntil is meet that gives up if ctx ends before the job has formed.
func (p part) meetUntil(ctx context.Context, listeners []net.Listener, addresses []string, secret []byte) (*member, leaver, error) {
	var link *rendezvous.Link
	var leave leaver
	var giveUp func()
	if p.index == 0 {
		server := rendezvous.Serve(listeners, secret, p.Settings, p.count, p.joinTimeout)
		if p.logger != nil {
			server.SayWith(warnWith(p.logger))
		}
		link = server.Local()
		giveUp = func() {
			server.Stop(control.Failf(control.Direct, 1, "process 0 stopped waiting for the job to form: %w", context.Cause(ctx)))
		}
		leave = func(*control.Failure) {
			server.Wait(max(exitDelay, p.grace))
			server.Close()
			link.Close()
		}
	} else {
		var err error
		if link, err = rendezvous.Dial(ctx, addresses, secret, p.joinTimeout, p.Heartbeat); err != nil {
			return nil, nil, fmt.Errorf("process %d %w", p.index, err)
		}
		giveUp, leave = link.Close, func(*control.Failure) { link.Close() }
	}
	conn := link.Conn
	silent := make(chan struct{})
	go func() {
		if link.Watch(p.Heartbeat) {
			close(silent)
			link.Close()
		}
	}()
	formed := context.AfterFunc(ctx, giveUp)
	setup, failure := rendezvous.Join(conn, p.index, rendezvous.Self(p.ranks, p.count), secret)
	formed()
	m := newMember(setup, conn.Post)
	m.minGrace = p.grace
	if failure != nil {
		m.finish(failure)
		return m, leave, nil
	}
	// Each process chooses its own interfaces and ports.
	setup.Network.Interfaces, setup.Network.MinPort, setup.Network.MaxPort = p.Network.Interfaces, p.Network.MinPort, p.Network.MaxPort
	setup.Network.TLS = setup.Network.TLS || p.Network.TLS
	go func() {
		_ = m.listen(conn) // the cause is reported below
		cause, how := control.Exited, "exited or was killed in mid-job"
		select {
		case <-silent:
			cause, how = control.Lost, fmt.Sprintf("has been silent for %v (MPJ_HEARTBEAT sets the limit)", p.Heartbeat)
		default:
		}
		m.lostCoordinator.Store(true)
		m.finish(control.Failf(cause, 1, "%s %s", control.Describe(setup.Starts, 0, 1, link.Host()), how).Declaring(0, 1))
	}()
	return m, leave, nil
}
