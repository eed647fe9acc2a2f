package secure

import (
	"crypto/ecdh"
	"encoding/hex"
	"fmt"
)

// A Key gives two processes a secret when all that they can tell each other may be overheard.
type Key struct{ private *ecdh.PrivateKey }

// A PublicKey is the part of a Key that is told.
type PublicKey [65]byte

// NewKey returns a random key on P-256, which unlike X25519 is allowed under FIPS 140.
func NewKey() (Key, error) {
	private, err := ecdh.P256().GenerateKey(nil)
	return Key{private}, err
}

// Public returns the part of k that others need.
func (k Key) Public() PublicKey { return PublicKey(k.private.PublicKey().Bytes()) }

// Secret returns what only k's holder and peer's can compute, or nil if peer is no valid key.
// Every handshake with a nil secret fails.
func (k Key) Secret(peer PublicKey) []byte {
	public, err := ecdh.P256().NewPublicKey(peer[:])
	if err != nil {
		return nil
	}
	secret, _ := k.private.ECDH(public)
	return secret
}

func (p PublicKey) String() string { return hex.EncodeToString(p[:]) }

// ParsePublicKey undoes String.
func ParsePublicKey(text string) (p PublicKey, err error) {
	data, err := hex.DecodeString(text)
	if err != nil || len(data) != len(p) {
		return p, fmt.Errorf("%.80q is no public key", text)
	}
	return PublicKey(data), nil
}
