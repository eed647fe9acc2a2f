// Package crc computes CRC-32C. Package crc32 is tuned for long inputs, and on
// an Ethernet packet takes more time than all the rest of the protocol.
package crc

import (
	"hash/crc32"
	"sync"
)

// table is made on first use, since that would add a quarter of a millisecond to every program's start.
var table = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })

// Sum returns the CRC-32C of b.
func Sum(b []byte) uint32 {
	if canFold {
		return fold(b)
	}
	return crc32.Checksum(b, table())
}
