//go:build !linux

package niodev

import (
	"time"

	"github.com/mpjgo/mpj/internal/transport/wire"
)

func fastest(_ *wire.Device, portable carrier) (carrier, error) { return portable, nil }

func unanswered(int, time.Duration) bool { return false }
