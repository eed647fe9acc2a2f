package netns

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"

	"golang.org/x/sys/unix"
)

// captureRoom is the most that a capture holds.
const captureRoom = 256 << 20

// Capture records the packets that h sends and receives on network 0. stop returns them, or an error if any was missed.
func (h *Host) Capture() (stop func() ([][]byte, error), err error) {
	var fd int
	err = h.Do(func() error {
		ifc, err := net.InterfaceByName("eth0")
		if err == nil {
			fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
		}
		if err != nil {
			return err
		}
		all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
		return errors.Join(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUFFORCE, captureRoom),
			unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: all, Ifindex: ifc.Index}))
	})
	return func() (packets [][]byte, err error) {
		defer unix.Close(fd)
		buf := make([]byte, 1<<20)
		for n := 0; ; {
			if n, err = unix.Read(fd, buf); err != nil {
				break
			}
			packets = append(packets, append([]byte(nil), buf[:n]...))
		}
		if !errors.Is(err, unix.EAGAIN) {
			return nil, err
		}
		stats, err := unix.GetsockoptTpacketStats(fd, unix.SOL_PACKET, unix.PACKET_STATISTICS)
		if err == nil && stats.Drops > 0 {
			err = fmt.Errorf("the capture missed %d packets", stats.Drops)
		}
		return packets, err
	}, err
}
