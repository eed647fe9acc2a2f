//go:build !linux

package wire

import "time"

// An alarm is the portable twin of the one in alarm_linux.go.
type alarm struct {
	timer  *time.Timer
	closed chan struct{}
}

func newAlarm() (*alarm, error) {
	a := &alarm{time.NewTimer(time.Hour), make(chan struct{})}
	a.timer.Stop()
	return a, nil
}

func (a *alarm) set(d time.Duration) {
	if d == 0 {
		a.timer.Stop()
	} else {
		a.timer.Reset(d)
	}
}

func (a *alarm) wait() bool {
	select {
	case <-a.timer.C:
		return true
	case <-a.closed:
		return false
	}
}

func (a *alarm) close() { close(a.closed) }
