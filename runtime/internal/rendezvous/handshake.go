package rendezvous

import (
	"crypto/hmac"
	"crypto/sha256"
	"crypto/subtle"
	"time"

	"github.com/mpjgo/mpj/internal/transport/secure"
	"github.com/mpjgo/mpj/runtime/internal/control"
)

// An intro is what each end says in the handshake.
type intro struct {
	Process   int32         // the client's index
	Heartbeat time.Duration // the server's, which holds for both
}

// party encrypts within a host too. Little is sent, and a loopback address may be a tunnel's.
func party(plaintext bool, own intro) secure.Party[intro] {
	return secure.Party[intro]{
		Protocol: secure.Protocol{Name: 'R', Version: control.Version}, Encryption: secure.Always.Unless(plaintext), Intro: own,
	}
}

// mask hides the job's secret from all but the link's two ends, or reveals it. The link may be plain.
func (l *Link) mask(setup *control.Setup) []byte {
	mac := hmac.New(sha256.New, l.secret)
	mac.Write(append([]byte("job"), setup.ID[:]...))
	pad := mac.Sum(nil)
	return pad[:subtle.XORBytes(pad, pad, setup.Secret)]
}
