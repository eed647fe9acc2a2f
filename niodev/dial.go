package niodev

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/internal/transport/secure"
)

const (
	// headStart is how long one address is tried alone before the next joins in.
	headStart = 100 * time.Millisecond
	// A listener flooded by strangers may drop a true peer, which then tries again.
	dialRounds = 3
)

// dial connects to a process, or reports it with a list of what was tried. It has no
// time limit of its own, since the handshake needs a turn in the peer's scheduler.
func (t *transport) dial(process int) {
	t.mu.Lock()
	addrs, err := netaddr.Decode(t.peers.At(process).card)
	t.mu.Unlock()
	if err == nil {
		netaddr.Order(addrs, t.local)
		for round := 1; ; round++ {
			err = t.race(process, addrs)
			if !errors.Is(err, errStranger) || round == dialRounds {
				break
			}
			t.pause(headStart)
		}
	}
	if err != nil && !t.claimed(process) && t.ctx.Err() == nil {
		t.wire.Fail(process, err)
	}
}

func (t *transport) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-t.ctx.Done():
	}
}

func (t *transport) claimed(process int) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.peers.At(process).claimed
}

// reportSilence reports a process in every period, from when the job's limit has
// passed until ctx ends or the process has connected to us.
func (t *transport) reportSilence(ctx context.Context, process int, tried func() error) {
	limit, began := t.job.Network.Silence, time.Now()
	if !liveness.AwaitSilence(limit, ctx.Done(), func() bool { return false }) {
		return
	}
	for !t.claimed(process) {
		t.wire.Silent(process, time.Since(began), tried())
		select {
		case <-ctx.Done():
			return
		case <-time.After(liveness.Period(limit)):
		}
	}
}

type attempt struct {
	addr netip.AddrPort
	call *secure.Call
	keep func() bool // stops the socket from being closed when the race ends
	err  error
}

// race commits to the first address where the right process answers.
func (t *transport) race(process int, addrs []netip.AddrPort) error {
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	results := make(chan attempt, len(addrs))
	failures := map[netip.AddrPort]error{} // guarded by t.mu
	tried := func() error {
		n := noPath{iface: t.job.Network.Name("-iface")}
		t.mu.Lock()
		defer t.mu.Unlock()
		for _, addr := range addrs {
			n.reasons = append(n.reasons, fmt.Errorf("%v: %w", addr, cmp.Or(failures[addr], secure.ErrNoAnswer)))
		}
		return n
	}
	t.workers.Go(func() { t.reportSilence(ctx, process, tried) })
	for started, failed := 0, 0; failed < len(addrs); {
		var next <-chan time.Time
		if started < len(addrs) {
			addr := addrs[started]
			t.workers.Go(func() { results <- t.try(ctx, process, addr) })
			started, next = started+1, time.After(headStart)
		}
		select {
		case <-next:
		case a := <-results:
			if a.err == nil {
				if a.err = t.commit(process, a); a.err == nil {
					return nil
				}
			}
			t.mu.Lock()
			failures[a.addr] = a.err
			t.mu.Unlock()
			failed++
		}
	}
	return tried()
}

func (t *transport) try(ctx context.Context, process int, addr netip.AddrPort) attempt {
	dialer := net.Dialer{KeepAlive: -1}
	raw, err := dialer.DialContext(ctx, "tcp", addr.String())
	if err != nil {
		return attempt{addr: addr, err: secure.DialError(ctx, err)}
	}
	a := attempt{addr: addr, keep: context.AfterFunc(ctx, func() { raw.Close() })}
	a.call, a.err = t.greet(raw, process)
	return a
}

func (t *transport) commit(process int, a attempt) error {
	var verdict [1]byte
	conn, err := a.call.Commit()
	if err == nil {
		_, err = io.ReadFull(conn, verdict[:])
	}
	if err != nil {
		return fmt.Errorf("%w (%w)", errStranger, err)
	}
	if verdict[0] != verdictUse {
		return nil // the peer's own connection is on its way
	}
	if !a.keep() {
		return context.Canceled
	}
	t.mu.Lock()
	t.peers.At(process).claimed = true
	t.mu.Unlock()
	t.connected(process, conn)
	return nil
}

// noPath holds the reason why each address failed.
type noPath struct {
	reasons []error
	iface   string // what the user calls that setting
}

func (n noPath) Unwrap() []error { return n.reasons }

func (n noPath) Error() string {
	reasons := make([]string, len(n.reasons))
	for i, err := range n.reasons {
		reasons[i] = err.Error()
	}
	return "no path to it; tried " + strings.Join(reasons, "; ") + "; check the firewall, or choose another network with " + n.iface
}
