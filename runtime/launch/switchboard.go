package launch

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/mpjgo/mpj/internal/transport/liveness"
	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/agent"
	"github.com/mpjgo/mpj/runtime/internal/rendezvous"
	"github.com/mpjgo/mpj/xdev"
)

// A switchboard takes the calls of the agents that srun has started.
type switchboard struct {
	invitation agent.Invitation
	key        secure.Key
	stop       context.CancelFunc
	accepting  sync.WaitGroup

	expected sync.Map // from an agent's secure.PublicKey to its *node, until it has called
}

func (j *job) openSwitchboard() (*switchboard, error) {
	key, err := secure.NewKey()
	if err != nil {
		return nil, err
	}
	// -iface is for the ranks' messages, and may name a network that this host is not on.
	network := j.setup.Network(false)
	listeners, err := rendezvous.Listen(xdev.Network{Remote: j.hasRemoteHost(), MinPort: network.MinPort, MaxPort: network.MaxPort})
	if err != nil {
		return nil, fmt.Errorf("cannot open a port for the agents' calls: %w", err)
	}
	// An agent gives up before we do, so that we learn what it has tried.
	b := &switchboard{key: key, invitation: agent.Invitation{Key: key.Public(), Plaintext: network.Plaintext, Limit: j.setup.Heartbeat * 3 / 4}}
	var ctx context.Context
	ctx, b.stop = context.WithCancel(j.starting)
	for _, l := range listeners {
		b.invitation.Addresses = append(b.invitation.Addresses, l.Addr().String())
		b.accepting.Go(func() { secure.Accept(ctx, l, len(j.plan.Nodes), b.admit) })
	}
	return b, nil
}

// expect admits one call for n, from the holder of a public key.
func (b *switchboard) expect(n *node, key string) error {
	public, err := secure.ParsePublicKey(key)
	if err == nil {
		b.expected.Store(public, n)
	}
	return err
}

func (b *switchboard) admit(socket net.Conn, keep func() bool) {
	conn, caller, err := agent.Party(b.key, b.invitation.Plaintext).Answer(socket, func(caller secure.PublicKey) []byte {
		if _, expected := b.expected.Load(caller); !expected {
			return nil
		}
		return b.key.Secret(caller)
	})
	if err != nil || !keep() {
		return
	}
	if n, first := b.expected.LoadAndDelete(caller); first {
		n.(*node).called <- conn
	} else {
		conn.Close()
	}
}

// close frees the ports. The calls that were taken go on.
func (b *switchboard) close() {
	b.stop()
	b.accepting.Wait()
}

// awaitCall takes the call of an agent that has said that it has made it.
func (n *node) awaitCall() error {
	ctx, cancel := context.WithCancel(n.job.starting)
	defer cancel()
	defer liveness.AfterFunc(n.job.setup.Heartbeat, cancel)()
	select {
	case n.call = <-n.called:
		return nil
	case <-ctx.Done():
		return errors.New("its agent's call did not come through")
	}
}

// hangUp ends the agent's call, whether or not it was taken.
func (n *node) hangUp() {
	if n.call == nil && len(n.called) > 0 {
		n.call = <-n.called
	}
	if n.call != nil {
		n.call.Close()
	}
}
