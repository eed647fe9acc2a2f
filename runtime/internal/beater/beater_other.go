//go:build !linux

package beater

import (
	"syscall"
	"time"
)

// A Beater sends nothing on this system, where only a goroutine's heartbeats show that a process lives.
type Beater struct{}

// New returns a Beater.
func New(byte, time.Duration) *Beater { return &Beater{} }

// Add does nothing.
func (*Beater) Add(syscall.RawConn) (hangUp func(), err error) { return func() {}, nil }

// Unread reports false.
func Unread(syscall.RawConn) bool { return false }
