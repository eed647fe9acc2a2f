package rendezvous

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"

	"github.com/mpjgo/mpj/runtime/internal/control"
)

const (
	// The greeting ends with a version, which changes with the control protocol or with link.go.
	greeting  = "MPJRDV" + string(rune('1'+control.Version)) + "\n"
	nonceSize = 32
)

// errSecret means that the peer speaks our protocol, but belongs to another job.
var errSecret = errors.New("it has another secret")

// derive returns a key or proof for one purpose.
func derive(secret []byte, purpose string, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte(purpose))
	for _, part := range parts {
		mac.Write(part)
	}
	return mac.Sum(nil)
}

// exchangeNonces sends our greeting and nonce, and returns both nonces.
func exchangeNonces(conn io.ReadWriter) (ours, theirs []byte, err error) {
	ours = make([]byte, nonceSize)
	rand.Read(ours)
	if _, err := conn.Write(append([]byte(greeting), ours...)); err != nil {
		return nil, nil, err
	}
	buf := make([]byte, len(greeting)+nonceSize)
	if _, err := io.ReadFull(conn, buf); err != nil {
		return nil, nil, err
	}
	if theirs, ok := bytes.CutPrefix(buf, []byte(greeting)); ok {
		return ours, theirs, nil
	}
	if bytes.HasPrefix(buf, []byte(greeting[:len(greeting)-2])) {
		return nil, nil, control.ErrVersion
	}
	return nil, nil, errors.New("it is no MPJ Go rendezvous")
}

func expect(conn io.Reader, proof []byte) error {
	got := make([]byte, len(proof))
	if _, err := io.ReadFull(conn, got); err != nil {
		return err
	}
	if !hmac.Equal(got, proof) {
		return errSecret
	}
	return nil
}

// serverHandshake checks the client's proof before it sends its own, so a stranger gets nothing to guess the secret from.
func serverHandshake(conn io.ReadWriter, secret []byte) error {
	ours, theirs, err := exchangeNonces(conn)
	if err != nil {
		return err
	}
	switch err = expect(conn, derive(secret, "client", ours, theirs)); {
	case err == nil:
		_, err = conn.Write(derive(secret, "server", ours, theirs))
	case errors.Is(err, errSecret):
		_, _ = conn.Write(make([]byte, sha256.Size)) // a courtesy, so that the client can name the cause
	}
	return err
}

// clientHandshake proves that we know the secret, and then checks that the server does.
func clientHandshake(conn io.ReadWriter, secret []byte) error {
	ours, theirs, err := exchangeNonces(conn)
	if err != nil {
		return err
	}
	if _, err := conn.Write(derive(secret, "client", theirs, ours)); err != nil {
		return err
	}
	return expect(conn, derive(secret, "server", theirs, ours))
}
