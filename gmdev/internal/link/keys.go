package link

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
)

// epochLength is how many packets one key seals. Even packets of 64 KiB then
// come to 2³⁵ blocks of AES, about what TLS 1.3 allows a key.
const epochLength = 1 << 23

// A key seals the packets from one node to another during one epoch.
type key struct {
	cipher.AEAD // nil until the first packet
	epoch       uint64
}

// covers reports whether k is the key for the packet with this sequence number.
func (k key) covers(sequence uint64) bool { return k.AEAD != nil && k.epoch == sequence/epochLength }

// deriveKey returns the key for a packet between the nodes with these indexes.
// Nodes draw their ids anew in each run, so a job's key may serve many runs
// without one nonce being used twice under a derived key.
func (n *Node) deriveKey(from, to int, sequence uint64) key {
	epoch := sequence / epochLength
	info := []byte("mpj gm packet")
	for _, field := range [...]uint64{n.cfg.Cards[from].ID, n.cfg.Cards[to].ID, epoch} {
		info = binary.LittleEndian.AppendUint64(info, field)
	}
	secret := must(hkdf.Key(sha256.New, n.cfg.Key, nil, string(info), 16))
	return key{must(cipher.NewGCM(must(aes.NewCipher(secret)))), epoch}
}

// must is for calls that fail only on a wrong length, or in the FIPS-only mode that nic.Open refuses.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
