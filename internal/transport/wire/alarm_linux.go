package wire

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// An alarm is a timerfd, because an idle Go scheduler rounds its own timers up
// to a millisecond. Device.mu guards set and close.
type alarm struct {
	fd   int // -1 once closed
	file *os.File
}

func newAlarm() (*alarm, error) {
	fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("timerfd_create", err)
	}
	return &alarm{fd, os.NewFile(uintptr(fd), "alarm")}, nil
}

// set makes the alarm ring once after d, or never if d is 0.
func (a *alarm) set(d time.Duration) {
	if a.fd >= 0 {
		// It fails only for a bad descriptor or time.
		_ = unix.TimerfdSettime(a.fd, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(d))}, nil)
	}
}

// wait returns true when the alarm rings, and false once it is closed.
func (a *alarm) wait() bool {
	var rings [8]byte
	_, err := a.file.Read(rings[:])
	return err == nil
}

func (a *alarm) close() {
	a.fd = -1
	a.file.Close()
}
