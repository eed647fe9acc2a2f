package link

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"

	"github.com/mpjgo/mpj/internal/transport/netaddr"
)

// MaxAddrs is the most addresses that a node can offer.
const MaxAddrs = 64

// maxPacket is the largest UDP payload over IPv4.
const maxPacket = 65535 - 28

// A Card tells peers where a node is.
type Card struct {
	// ID is random, and tells the node from earlier ones at its addresses.
	ID      uint64
	Machine netaddr.MachineID
	Addrs   []Addr
}

// SameHost reports whether packets between two nodes stay within one host. Equal
// addresses alone do not show that, since every host may have the same bridge
// address. Nor do equal machines, since a virtual machine can be cloned.
func (c Card) SameHost(other Card) bool {
	return c.Machine == other.Machine && slices.EqualFunc(c.Addrs, other.Addrs, func(a, b Addr) bool { return a.Addr() == b.Addr() })
}

// An Addr is one address of a node, with the MTU of its interface.
type Addr struct {
	netip.AddrPort
	MTU int
}

// packetSize returns the largest packet for a path to a with the given MTU.
func (a Addr) packetSize(mtu int) int {
	if mtu = min(mtu, 65535); a.Addr().Is4() {
		return mtu - 28
	}
	return mtu - 48
}

// Bytes encodes the card: the version, the id, the machine, then for each address
// its length, itself, the port and the MTU.
func (c Card) Bytes() []byte {
	b := binary.LittleEndian.AppendUint64([]byte{version}, c.ID)
	b = append(b, c.Machine[:]...)
	for _, a := range c.Addrs {
		ip := a.Addr().AsSlice()
		b = append(append(b, byte(len(ip))), ip...)
		b = binary.LittleEndian.AppendUint16(b, a.Port())
		b = binary.LittleEndian.AppendUint16(b, uint16(min(a.MTU, 65535)))
	}
	return b
}

var errCard = errors.New("not the address of a node of this version")

// ParseCard decodes the result of Card.Bytes.
func ParseCard(b []byte) (Card, error) {
	const addrsAt = 9 + len(netaddr.MachineID{})
	if len(b) <= addrsAt || b[0] != version {
		return Card{}, errCard
	}
	c := Card{ID: binary.LittleEndian.Uint64(b[1:]), Machine: netaddr.MachineID(b[9:])}
	for b = b[addrsAt:]; len(b) > 0; {
		end := 1 + int(b[0])
		if len(b) < end+4 || len(c.Addrs) == MaxAddrs {
			return Card{}, errCard
		}
		ip, ok := netip.AddrFromSlice(b[1:end])
		if !ok {
			return Card{}, errCard
		}
		port, mtu := binary.LittleEndian.Uint16(b[end:]), binary.LittleEndian.Uint16(b[end+2:])
		c.Addrs = append(c.Addrs, Addr{netip.AddrPortFrom(ip, port), int(mtu)})
		b = b[end+4:]
	}
	return c, nil
}
