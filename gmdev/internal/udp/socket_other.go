//go:build !linux

package udp

import "net/netip"

// Listen binds the fastest socket that the system has.
func Listen(addr netip.AddrPort) (Socket, error) { return ListenPortable(addr) }
