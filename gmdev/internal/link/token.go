package link

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
)

// tokens derives the number that marks a packet as this job's. It depends on
// the key and on the random ids of both nodes, so it differs for each run, pair
// and direction. Probes go to addresses that may be a stranger's, so they and
// their echoes have tokens of their own, which are no good for data.
type tokens struct {
	cipher cipher.Block
	block  [aes.BlockSize]byte // scratch: a local would escape to the heap
}

func newTokens(key []byte) tokens {
	sum := sha256.Sum256(append([]byte("mpj gm token\x00"), key...))
	c, err := aes.NewCipher(sum[:])
	if err != nil {
		panic(err) // 32 bytes is a valid length
	}
	return tokens{cipher: c}
}

func (t *tokens) derive(k kind, from, to uint64) uint64 {
	if k < kindProbe {
		k = kindData
	}
	binary.LittleEndian.PutUint64(t.block[:], from<<8|uint64(k))
	binary.LittleEndian.PutUint64(t.block[8:], to)
	t.cipher.Encrypt(t.block[:], t.block[:])
	return binary.LittleEndian.Uint64(t.block[:])
}

// authenticate returns the peer that sent a packet, or nil for a stranger, who
// costs no memory.
func (n *Node) authenticate(h *header) *peer {
	if uint64(h.source) >= uint64(len(n.peers)) {
		return nil
	}
	if p := n.peers[h.source]; p != nil && h.kind < kindProbe && h.token == p.tokenIn {
		return p
	}
	if h.token != n.tokens.derive(h.kind, n.cfg.Cards[h.source].ID, n.cfg.Cards[n.cfg.Self].ID) {
		return nil
	}
	return n.peer(int(h.source))
}

func (n *Node) tokenFor(k kind, to int) uint64 {
	return n.tokens.derive(k, n.cfg.Cards[n.cfg.Self].ID, n.cfg.Cards[to].ID)
}
