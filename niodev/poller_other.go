//go:build !linux

package niodev

import (
	"net"
	"time"

	"github.com/mpjgo/mpj/internal/transport/wire"
)

func fastest(_ *wire.Device, portable carrier) (carrier, error) { return portable, nil }

func limitRetransmission(*net.TCPConn, time.Duration) {}
