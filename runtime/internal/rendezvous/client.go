// Package rendezvous forms a job from processes that something else started.
// Process 0 listens and runs the coordinator, and every process connects to it.
package rendezvous

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/runtime/internal/beater"
	"github.com/mpjgo/mpj/runtime/internal/control"
	"github.com/mpjgo/mpj/runtime/internal/hosts"
)

const (
	// handshakeLimit is how long either side waits for the other's proof.
	handshakeLimit = 10 * time.Second
	// maxPause is the longest wait between attempts to reach a process 0 that is not up yet.
	maxPause = time.Second
)

// ErrServerGone is in Join's failure if the connection ended, or fell silent.
var ErrServerGone = errors.New("process 0 went away before the job had formed")

// Self describes this process to a rendezvous.
func Self(ranks, processes int) *control.Member {
	host := hosts.Own()
	// Containers may share a name without sharing a loopback, or even a kernel.
	boot, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	network, _ := os.Readlink("/proc/self/ns/net")
	return &control.Member{
		PID: os.Getpid(), Host: host, Machine: host + " " + strings.TrimSpace(string(boot)) + " " + network,
		Pool: hosts.Pool(), Ranks: ranks, Processes: processes,
	}
}

// Dial returns a connection to the first of addresses at which the job's
// server answers. It keeps trying for limit or until ctx ends, since that may not have started yet.
func Dial(ctx context.Context, addresses []string, secret []byte, limit, heartbeat time.Duration) (*Link, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer liveness.AfterFunc(limit, cancel)()
	type result struct {
		conn net.Conn
		err  error
	}
	results := make(chan result)
	won := make(chan struct{})
	defer close(won)
	for _, address := range addresses {
		go func() {
			conn, err := dialUntil(ctx, address, secret)
			select {
			case results <- result{conn, err}:
			case <-won:
				if err == nil {
					conn.Close()
				}
			}
		}()
	}
	var tried []string
	for range addresses {
		r := <-results
		if r.err == nil {
			return newLink(r.conn, beater.New(beat, heartbeat))
		}
		tried = append(tried, r.err.Error())
	}
	return nil, fmt.Errorf("cannot reach process 0; tried %s", strings.Join(tried, "; "))
}

func dialUntil(ctx context.Context, address string, secret []byte) (net.Conn, error) {
	var last error
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, maxPause) {
		conn, err := dialOnce(ctx, address, secret)
		if err == nil {
			return conn, nil
		}
		if last == nil || ctx.Err() == nil {
			last = fmt.Errorf("%s: %w", address, err)
		}
		if errors.Is(err, errSecret) || errors.Is(err, control.ErrVersion) {
			return nil, last
		}
		select {
		case <-ctx.Done():
			return nil, last
		case <-time.After(pause):
		}
	}
}

func dialOnce(ctx context.Context, address string, secret []byte) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeLimit)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	err = clientHandshake(conn, secret)
	if !stop() {
		err = errors.New("no answer")
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// Join introduces a process, and waits until every process of the job has come.
// If the job fails first it returns why, and no setup.
func Join(conn *control.Conn, process int, self *control.Member, secret []byte) (*control.Setup, *control.Failure) {
	var err error
	m := control.Message{Kind: control.Join}
	for err == nil && m.Kind == control.Join { // the server sends Join to ask whether we are still here
		conn.Post(control.Message{Kind: control.Join, Process: process, Member: self})
		m, err = conn.Receive()
	}
	switch {
	case err != nil:
		return nil, control.Failf(control.Lost, 1, "%w: %w", ErrServerGone, err)
	case m.Kind == control.End:
		return nil, m.Failure
	case m.Kind != control.Welcome:
		return nil, control.Failf(control.Lost, 1, "process 0 answered with a message of kind %d", m.Kind)
	}
	// The job's own secret is derived, so that it is never sent and differs from run to run.
	m.Setup.Secret = derive(secret, "job", m.Setup.ID[:])
	return m.Setup, nil
}
