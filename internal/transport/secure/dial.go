package secure

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"time"
)

const (
	// attemptLimit is how long one try at one address may take.
	attemptLimit = 10 * time.Second
	// maxPause is the longest wait between two tries.
	maxPause = time.Second
)

// A Dialer calls a listener that has several addresses, and may not have started yet.
type Dialer[Intro any] struct {
	Party[Intro]
	Secret []byte
	// Wrap, if set, puts a layer between each socket and the handshake.
	Wrap func(net.Conn) net.Conn

	mu        sync.Mutex // held while committing to an address
	committed bool
}

type dialed[Intro any] struct {
	conn     *Conn
	listener Intro
	err      error
}

// Dial tries all addresses at once, and again until ctx ends. It returns the first connection
// at which the listener proves itself, and its intro. It commits to one address at a time. Call it once.
func (d *Dialer[Intro]) Dial(ctx context.Context, addresses []string) (_ *Conn, listener Intro, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan dialed[Intro], len(addresses))
	for _, address := range addresses {
		go func() { results <- d.persist(ctx, address) }()
	}
	var tried []string
	for range addresses {
		r := <-results
		if r.err == nil || errors.Is(r.err, ErrEncryption) {
			return r.conn, r.listener, r.err
		}
		tried = append(tried, r.err.Error())
	}
	return nil, listener, errors.New("tried " + strings.Join(tried, "; "))
}

// persist tries one address until it has an answer that another try would not change.
func (d *Dialer[Intro]) persist(ctx context.Context, address string) (last dialed[Intro]) {
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, maxPause) {
		r := d.try(ctx, address)
		if r.err == nil || errors.Is(r.err, ErrEncryption) {
			return r
		}
		if last.err == nil || ctx.Err() == nil {
			last.err = fmt.Errorf("%s: %w", address, r.err)
		}
		if errors.Is(r.err, ErrSecret) || errors.Is(r.err, ErrVersion) {
			return last
		}
		select {
		case <-ctx.Done():
			return last
		case <-time.After(pause):
		}
	}
}

func (d *Dialer[Intro]) try(ctx context.Context, address string) (r dialed[Intro]) {
	ctx, cancel := context.WithTimeout(ctx, attemptLimit)
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return dialed[Intro]{err: DialError(ctx, err)}
	}
	if d.Wrap != nil {
		socket = d.Wrap(socket)
	}
	stop := context.AfterFunc(ctx, func() { socket.Close() })
	var call *Call
	call, r.listener, r.err = d.Greet(socket, d.Secret)

	d.mu.Lock()
	defer d.mu.Unlock()
	if r.err == nil && d.committed {
		r.err = errors.New("another address answered first")
	} else if r.err == nil {
		r.conn, r.err = call.Commit()
	}
	if !stop() {
		r.err = ErrNoAnswer
	}
	if r.err != nil {
		socket.Close()
		return dialed[Intro]{err: r.err}
	}
	d.committed = true
	return r
}

// DialError returns why a dial under ctx has failed, without the address that package net adds.
func DialError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ErrNoAnswer
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Err
	}
	return err
}
