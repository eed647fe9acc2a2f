//go:build !linux

package niodev

import "github.com/mpjgo/mpj/internal/wire"

func fastest(_ *wire.Device, portable carrier) (carrier, error) { return portable, nil }
