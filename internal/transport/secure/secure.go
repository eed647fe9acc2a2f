// Package secure opens the connections between the processes of a job. Both ends
// prove that they know a secret (handshake.go), and then encrypt with TLS 1.3 if the
// connection leaves their host (conn.go). protocol_doc.go gives the bytes.
package secure

import "errors"

// The reasons for which a handshake or a connection fails, for errors.Is.
var (
	ErrNoAnswer   = errors.New("no answer")
	ErrStranger   = errors.New("it is no process of MPJ Go")
	ErrVersion    = errors.New("different versions of MPJ Go: build mpjrun and every program of the job from the same one")
	ErrSecret     = errors.New("it has another secret")
	ErrEncryption = errors.New("the processes disagree about encryption")
	ErrAltered    = errors.New("encrypted data was changed on its way, by a faulty network or an attacker")
)

// Encryption says which connections are encrypted.
type Encryption uint8

// If only one end of a connection says Never, the handshake fails.
const (
	BetweenHosts Encryption = iota
	Always
	Never
)

// Unless returns Never if plaintext is set, and otherwise e.
func (e Encryption) Unless(plaintext bool) Encryption {
	if plaintext {
		return Never
	}
	return e
}

// A Protocol names what follows the handshake. Both ends must have the same.
type Protocol struct{ Name, Version byte }

// A Party is one end of a handshake. It tells the other its Intro, which is authenticated
// but not encrypted, and must be of a type that has a fixed size for encoding/binary.
type Party[Intro any] struct {
	Protocol   Protocol
	Encryption Encryption
	Intro      Intro
}
