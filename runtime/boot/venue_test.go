package boot

import (
	"bytes"
	"strings"
	"testing"

	"github.com/mpjgo/mpj/internal/transport/secure"
)

func newKey(t testing.TB) secure.Key {
	key, err := secure.NewKey()
	if err != nil {
		t.Fatal(err)
	}
	return key
}

func TestALauncherCarriesNoSecret(t *testing.T) {
	host, guest, eavesdropper := newKey(t), newKey(t), newKey(t)
	cards := []string{callingCard(host), callingCard(guest)}
	opened, invitation, err := part{}.invite(host, cards)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.listeners[0].Close()
	secret := opened.secretOf(1)
	for key, knows := range map[secure.Key]bool{guest: true, eavesdropper: false} {
		if v, err := invited(key, invitation); err != nil || len(secret) == 0 || bytes.Equal(v.secretOf(1), secret) != knows {
			t.Errorf("knowing the secret should be %t: %v", knows, err)
		}
	}
	if opened.secretOf(2) != nil {
		t.Error("a process past the job's last has a secret")
	}
}

func FuzzInvitation(f *testing.F) {
	key := newKey(f)
	f.Add(key.Public().String() + " 127.0.0.1:7000 [::1]:7000")
	f.Add("")
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := invited(key, text); err == nil && len(v.addresses) != strings.Count(text, " ") {
			t.Errorf("%q gave the addresses %q", text, v.addresses)
		}
	})
}
