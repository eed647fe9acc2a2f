package gm

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"
)

// blockedDirectedSend returns once b's node has a directed send of a's, and
// cannot write it because the message before it has no buffer.
func blockedDirectedSend(t *testing.T, a, b *Port) (memory []byte) {
	memory = make([]byte, 4)
	check(a.Send([]byte("first"), Endpoint{1, 0}, Low, 1))
	check(a.DirectedSend([]byte("data"), Endpoint{1, 0}, Low, b.Register(memory), 0, 2))
	check(a.Send(nil, Endpoint{1, 0}, Low, 3))
	check(errors.Join(next(t, a).Err, next(t, a).Err))
	return memory
}

func TestDirectedSendFailsIfItsPeerDiesBeforeWriting(t *testing.T) {
	ports := network(t, 2, Config{Timeout: 300 * time.Millisecond})
	a, b := ports[0], ports[1]
	blockedDirectedSend(t, a, b)
	b.node.nic.Lock() // it answers nothing more, not even with a goodbye
	defer b.node.nic.Unlock()
	t.Parallel() // only now, so that the timeout passes while the other tests run
	if e := next(t, a); e.Context != 2 || !errors.Is(e.Err, ErrUnreachable) {
		t.Errorf("send %d ended with %v", e.Context, e.Err)
	}
}

func TestCloseFinishesADirectedSend(t *testing.T) {
	ports := network(t, 2, Config{})
	a, b := ports[0], ports[1]
	memory := blockedDirectedSend(t, a, b)
	time.AfterFunc(20*time.Millisecond, func() { _ = b.Provide(make([]byte, 5), Low, 0) }) // the send's event tells
	check(a.node.Close(t.Context()))
	if e := next(t, a); e.Context != 2 || e.Err != nil {
		t.Fatalf("send %d ended with %v", e.Context, e.Err)
	}
	if next(t, b); string(memory) != "data" {
		t.Errorf("the region holds %q", memory)
	}
}

func TestNodesThatOweEachOtherBuffersCanClose(t *testing.T) {
	ports := network(t, 2, Config{})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	data := random(3 << 20) // more than a node takes without a buffer
	for i, p := range ports {
		check(p.Send(data, Endpoint{1 - i, 0}, Low, 0))
		check(p.DirectedSend(nil, Endpoint{1 - i, 0}, Low, 1, 0, 0))
		check(p.Send(data, Endpoint{i, 0}, High, 0))
	}
	closed := make(chan error)
	for _, p := range ports {
		go func() { closed <- p.node.Close(ctx) }()
	}
	if err := errors.Join(<-closed, <-closed); err != nil {
		t.Error(err)
	}
}

func TestJoinRefusesARepeatedAddress(t *testing.T) {
	n := must(Open(Config{Key: testKey}))
	defer kill(n)
	if _, err := n.Join([][]byte{n.Address(), n.Address()}); err == nil || !strings.Contains(err.Error(), "0 and 1") {
		t.Errorf("got %v", err)
	}
}
