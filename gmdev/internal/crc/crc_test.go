package crc

import (
	"hash/crc32"
	"math/rand/v2"
	"testing"
)

func TestSumAgreesWithTheStandardLibrary(t *testing.T) {
	if got := Sum([]byte("123456789")); got != 0xe3069283 {
		t.Errorf("the check value is %#x", got)
	}
	data := make([]byte, 1<<16+64)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for size := 0; size <= 1<<16; size += 1 + size/2000*61 {
		b := data[size%61:][:size]
		if got, want := Sum(b), crc32.Checksum(b, table()); got != want {
			t.Fatalf("%d bytes: got %#x, want %#x", size, got, want)
		}
	}
}

func BenchmarkEthernetPacket(b *testing.B) {
	packet := make([]byte, 1472)[4:]
	b.Run("Sum", func(b *testing.B) {
		for b.Loop() {
			Sum(packet)
		}
	})
	b.Run("crc32", func(b *testing.B) {
		for b.Loop() {
			crc32.Checksum(packet, table())
		}
	})
}
