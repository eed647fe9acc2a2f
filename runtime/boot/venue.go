package boot

import (
	"cmp"
	"context"
	"encoding/hex"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/mpjgo/mpj/internal/transport/netaddr"
	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/rendezvous"
	"github.com/mpjgo/mpj/runtime/settings"
)

// A venue is what a process knows of a rendezvous.
type venue struct {
	listeners []net.Listener // process 0 serves these
	addresses []string       // the others dial these
	door      rendezvous.Door
	// secretOf returns the secret that a process has with process 0. Any other process knows only its own.
	secretOf func(process int) []byte
}

// Launchers and MPI libraries may pass what we give them in the clear. So to arrange a rendezvous
// through one, each process tells its calling card, and process 0 answers with an invitation. Neither holds a secret.

// callingCard returns this process's machine and public key. All have the same length.
func callingCard(key secure.Key) string {
	machine := netaddr.Machine()
	return hex.EncodeToString(machine[:]) + " " + key.Public().String()
}

// invite opens a rendezvous for the processes with these cards, and returns their invitation:
// process 0's public key and its addresses.
func (p part) invite(key secure.Key, cards []string) (v venue, invitation string, err error) {
	keys, machines := make([]secure.PublicKey, len(cards)), make([]string, len(cards))
	for i, card := range cards {
		machines[i], card, _ = strings.Cut(card, " ")
		if keys[i], err = secure.ParsePublicKey(card); err != nil {
			return v, "", fmt.Errorf("process %d: %w", i, secure.ErrVersion)
		}
	}
	v.secretOf = func(process int) []byte {
		if process >= len(keys) {
			return nil
		}
		return key.Secret(keys[process])
	}
	if v.listeners, err = rendezvous.Listen(p.Network(len(slices.Compact(machines)) > 1)); err != nil {
		return v, "", fmt.Errorf("process 0 cannot open the rendezvous: %w", err)
	}
	invitation = key.Public().String()
	for _, l := range v.listeners {
		invitation += " " + l.Addr().String()
	}
	return v, invitation, nil
}

// invited returns the venue that an invitation names.
func invited(key secure.Key, invitation string) (venue, error) {
	words := strings.Split(invitation, " ")
	host, err := secure.ParsePublicKey(words[0])
	if err != nil {
		return venue{}, fmt.Errorf("process 0: %w", secure.ErrVersion)
	}
	return venue{addresses: words[1:], secretOf: func(int) []byte { return key.Secret(host) }}, nil
}

// meetInvited joins a rendezvous that a launcher has arranged.
func (p part) meetInvited(v venue) (*member, leaver, error) {
	// Every process runs by now, so one that does not connect cannot reach process 0.
	p.JoinTimeout = cmp.Or(p.JoinTimeout, 2*max(p.Heartbeat, settings.DefaultHeartbeat))
	return p.meet(context.Background(), v)
}
