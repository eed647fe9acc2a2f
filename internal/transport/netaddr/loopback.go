package netaddr

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"syscall"
)

// Loopback returns 127.0.0.1, or ::1 on a host that has only that.
func Loopback() netip.Prefix {
	if !canBind("127.0.0.1:0") && canBind("[::1]:0") {
		return netip.MustParsePrefix("::1/128")
	}
	return netip.MustParsePrefix("127.0.0.1/8")
}

func canBind(address string) bool {
	socket, err := net.ListenPacket("udp", address)
	if err == nil {
		socket.Close()
	}
	return err == nil
}

// Listen opens a TCP port on host or, if that is empty, on every address of both families.
func Listen(ctx context.Context, config net.ListenConfig, host, port string) (net.Listener, error) {
	network := "tcp"
	if host == "" && Loopback().Addr().Is6() {
		// Package net tests for dual-stack sockets with 127.0.0.1, and without it listens on IPv4 alone.
		network = "tcp6"
		config.Control = func(_, _ string, socket syscall.RawConn) error {
			var err error
			controlErr := socket.Control(func(fd uintptr) { err = allowIPv4(syscall.SetsockoptInt, fd) })
			return cmp.Or(controlErr, err)
		}
	}
	return config.Listen(ctx, network, net.JoinHostPort(host, port))
}

// allowIPv4 is generic because Windows has a type of its own for sockets.
func allowIPv4[Socket ~int | ~uintptr](setOption func(Socket, int, int, int) error, fd uintptr) error {
	return setOption(Socket(fd), syscall.IPPROTO_IPV6, syscall.IPV6_V6ONLY, 0)
}
