//go:build !amd64 || purego

package crc

const canFold = false

func fold([]byte) uint32 { panic("crc: no vector instructions") }
