package niodev

import (
	"time"

	"golang.org/x/sys/unix"
)

// unanswered reports whether the peer's kernel owes an acknowledgement, and has sent none for period.
func unanswered(fd int, period time.Duration) bool {
	info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
	if err != nil || time.Duration(info.Last_ack_recv)*time.Millisecond < period {
		return false
	}
	// Probes of a peer whose buffer is full come minutes apart in the end, so one lost probe proves nothing.
	return info.Unacked > 0 && info.Last_data_sent < info.Last_ack_recv || info.Probes > 1
}
