package secure

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"time"
)

var (
	secret = []byte("the job's secret")
	marker = []byte("the launch code is 0000")
)

func party(e Encryption, intro int32) Party[int32] {
	return Party[int32]{Protocol: Protocol{'X', 1}, Encryption: e, Intro: intro}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func listen(t testing.TB) net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// A tap is a socket that keeps what is written to it, and may change one bit of that.
type tap struct {
	net.Conn
	sent   []byte
	flipAt int  // the byte to change, counting from 1
	far    bool // it claims to come from another address
}

func (c *tap) Write(p []byte) (int, error) {
	from := len(c.sent)
	if c.sent = append(c.sent, p...); c.flipAt > from && c.flipAt <= len(c.sent) {
		c.sent[c.flipAt-1] ^= 1
	}
	return c.Conn.Write(c.sent[from:])
}

func (c *tap) RemoteAddr() net.Addr {
	if c.far {
		return &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)}
	}
	return c.Conn.RemoteAddr()
}

// An end is one side of a handshake, before and after it.
type end struct {
	Party[int32]
	secret []byte
	socket tap

	conn  *Conn
	other int32
	err   error
}

func ends(caller, listener Encryption) (_, _ *end) {
	return &end{Party: party(caller, 1), secret: secret}, &end{Party: party(listener, 2), secret: secret}
}

func shake(t testing.TB, caller, listener *end) {
	l := listen(t)
	var err error
	caller.socket.Conn, err = net.Dial("tcp", l.Addr().String())
	must(t, err)
	listener.socket.Conn, err = l.Accept()
	must(t, err)
	t.Cleanup(func() { caller.socket.Close(); listener.socket.Close() })
	called := make(chan struct{})
	go func() {
		defer close(called)
		var call *Call
		if call, caller.other, caller.err = caller.Greet(&caller.socket, caller.secret); caller.err == nil {
			caller.conn, caller.err = call.Commit()
		}
		if caller.err != nil {
			caller.socket.Close()
		}
	}()
	listener.conn, listener.other, listener.err = listener.Answer(&listener.socket, func(int32) []byte { return listener.secret })
	if listener.err != nil {
		listener.socket.Close()
	}
	<-called
}

func TestWhatIsEncrypted(t *testing.T) {
	for name, c := range map[string]struct {
		setting                Encryption
		farCaller, farListener bool
		hidden                 bool
	}{
		"within a host":              {BetweenHosts, false, false, false},
		"between hosts":              {BetweenHosts, true, true, true},
		"the caller sees a tunnel":   {BetweenHosts, false, true, true},
		"the listener sees a tunnel": {BetweenHosts, true, false, true},
		"always":                     {Always, false, false, true},
		"never":                      {Never, true, true, false},
	} {
		caller, listener := ends(c.setting, c.setting)
		caller.socket.far, listener.socket.far = c.farCaller, c.farListener
		shake(t, caller, listener)
		must(t, errors.Join(caller.err, listener.err))
		_, err := caller.conn.Write(marker)
		must(t, err)
		got := make([]byte, len(marker))
		_, err = io.ReadFull(listener.conn, got)
		if err != nil || !bytes.Equal(got, marker) || caller.other != 2 || listener.other != 1 {
			t.Errorf("%s: got %q and %v, and the intros %d and %d", name, got, err, caller.other, listener.other)
		}
		if sent := slices.Concat(caller.socket.sent, listener.socket.sent); bytes.Contains(sent, marker) == c.hidden || bytes.Contains(sent, secret) {
			t.Errorf("%s: the connection carried %q", name, sent)
		}
	}
}

func TestRefusalsNameTheirCause(t *testing.T) {
	for name, c := range map[string]struct {
		edit func(caller, listener *end)
		want error
	}{
		"another secret":   {func(caller, _ *end) { caller.secret = []byte("a guess") }, ErrSecret},
		"no secret":        {func(caller, listener *end) { caller.secret, listener.secret = nil, nil }, ErrSecret},
		"another version":  {func(caller, _ *end) { caller.Protocol.Version++ }, ErrVersion},
		"a plain caller":   {func(caller, _ *end) { caller.Encryption = Never }, ErrEncryption},
		"a plain listener": {func(_, listener *end) { listener.Encryption = Never }, ErrEncryption},
	} {
		caller, listener := ends(BetweenHosts, BetweenHosts)
		c.edit(caller, listener)
		if shake(t, caller, listener); !errors.Is(caller.err, c.want) || !errors.Is(listener.err, c.want) {
			t.Errorf("%s: the caller got %v, and the listener %v", name, caller.err, listener.err)
		}
		if !errors.Is(c.want, ErrEncryption) && len(listener.socket.sent) > 7 {
			t.Errorf("%s: the caller was sent %q", name, listener.socket.sent)
		}
	}
}

func TestEveryByteOfTheGreetingsIsSigned(t *testing.T) {
	caller, listener := ends(Never, Never)
	shake(t, caller, listener)
	for side, size := range []int{len(caller.socket.sent), len(listener.socket.sent)} {
		for at := 1; at <= size; at++ {
			caller, listener := ends(Never, Never)
			[]*end{caller, listener}[side].socket.flipAt = at
			if shake(t, caller, listener); listener.err == nil {
				t.Errorf("byte %d from side %d was changed unnoticed", at, side)
			}
		}
	}
}

func TestTLSNeedsTheKeyOfTheGreeting(t *testing.T) {
	l := listen(t)
	go func() {
		if socket, err := l.Accept(); err == nil {
			defer socket.Close()
			conn, _ := server(socket, new([32]byte))
			_, _ = conn.Read(make([]byte, 1)) // the client's verdict is the one that counts
		}
	}()
	socket, err := net.Dial("tcp", l.Addr().String())
	must(t, err)
	defer socket.Close()
	if _, err := (&Call{socket: socket, proof: marker, key: make([]byte, 32)}).Commit(); !errors.Is(err, ErrAltered) {
		t.Errorf("a server with another key: %v", err)
	}
}

// A recording is a socket that plays bytes back, and drops what is written.
type recording struct {
	net.Conn
	*bytes.Reader
}

func (r recording) Read(p []byte) (int, error) { return r.Reader.Read(p) }
func (recording) Write(p []byte) (int, error)  { return len(p), nil }
func (recording) LocalAddr() net.Addr          { return new(net.TCPAddr) }
func (recording) RemoteAddr() net.Addr         { return new(net.TCPAddr) }

// FuzzHandshake starts from the bytes of true handshakes. Not even those pass a second time.
func FuzzHandshake(f *testing.F) {
	for _, e := range []Encryption{Always, Never} {
		caller, listener := ends(e, e)
		shake(f, caller, listener)
		f.Add(caller.socket.sent, e == Never)
		f.Add(listener.socket.sent, e == Never)
		f.Add(caller.socket.sent, e != Never)
	}
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"), false)
	f.Fuzz(func(t *testing.T, data []byte, plaintext bool) {
		p := party(Always.Unless(plaintext), 1)
		_, _, answerErr := p.Answer(recording{Reader: bytes.NewReader(data)}, func(int32) []byte { return secret })
		_, _, greetErr := p.Greet(recording{Reader: bytes.NewReader(data)}, secret)
		for _, err := range []error{answerErr, greetErr} {
			if err == nil || errors.Is(err, ErrEncryption) {
				t.Errorf("a recording was believed: %v", err)
			}
		}
	})
}

func detached(t testing.TB) (from, to *Conn) {
	caller, listener := ends(Always, Always)
	shake(t, caller, listener)
	must(t, errors.Join(caller.err, listener.err))
	caller.conn.Detach()
	listener.conn.Detach()
	return caller.conn, listener.conn
}

func drain(c *Conn, sealed []byte) ([]byte, error) {
	c.Feed(sealed)
	got, err := io.ReadAll(c)
	if errors.Is(err, ErrDrained) {
		err = nil
	}
	return got, err
}

func TestRecordsMayBeCutAnywhere(t *testing.T) {
	from, to := detached(t)
	source := rand.NewChaCha8([32]byte{1})
	random := rand.New(source)
	for range 200 {
		data := make([]byte, 1+random.IntN(1<<random.IntN(18)))
		_, _ = source.Read(data) // it cannot fail
		split, room := random.IntN(len(data)+1), make([]byte, SealedSize(len(data)))
		sealed, err := from.Seal(room, data[:split], data[split:])
		if err != nil || &sealed[0] != &room[0] {
			t.Fatalf("%d bytes, split at %d, did not fit their room: %v", len(data), split, err)
		}
		var got []byte
		for len(sealed) > 0 {
			n := 1 + random.IntN(min(len(sealed), 1<<random.IntN(18)))
			more, err := drain(to, sealed[:n])
			must(t, err)
			if got, sealed = append(got, more...), sealed[n:]; len(more) == 0 && to.Unfinished() == 0 {
				t.Fatal("a part of a record went unnoticed")
			}
		}
		if !bytes.Equal(got, data) || to.Unfinished() != 0 {
			t.Fatalf("%d bytes came as %d others, or left a record unfinished", len(data), len(got))
		}
	}
}

func TestNoChangedBitPasses(t *testing.T) {
	for at := range len(marker) + recordOverhead {
		from, to := detached(t)
		sealed, err := from.Seal(make([]byte, SealedSize(len(marker))), marker, nil)
		must(t, err)
		sealed[at] ^= 1 << (at % 8)
		got, err := drain(to, sealed)
		if noticed := errors.Is(err, ErrAltered) && to.WasAltered() || to.Unfinished() != 0; len(got) > 0 || !noticed {
			t.Errorf("a change of byte %d gave %q and %v", at, got, err)
		}
	}
}

func TestSilentCallersMakeRoom(t *testing.T) {
	l, admitted := listen(t), make(chan int32, 2)
	go Accept(t.Context(), l, 1, func(socket net.Conn, keep func() bool) {
		if conn, caller, err := party(Always, 0).Answer(socket, func(int32) []byte { return secret }); err == nil && keep() {
			admitted <- caller
			conn.Close()
		}
	})
	var silent []net.Conn
	for range spareCallers + 1 {
		socket, err := net.Dial("tcp", l.Addr().String())
		must(t, err)
		defer socket.Close()
		silent = append(silent, socket)
	}
	d := Dialer[int32]{Party: party(Always, 7), Secret: secret}
	conn, _, err := d.Dial(t.Context(), []string{listen(t).Addr().String(), l.Addr().String()})
	must(t, err)
	defer conn.Close()
	must(t, silent[0].SetDeadline(time.Now().Add(time.Minute)))
	if _, err := silent[0].Read(make([]byte, 1)); !errors.Is(err, io.EOF) || <-admitted != 7 {
		t.Errorf("the oldest silent caller got %v, or the true one was not admitted", err)
	}
}

func TestKeysAgreeOnASecret(t *testing.T) {
	var keys [3]Key
	for i := range keys {
		var err error
		keys[i], err = NewKey()
		must(t, err)
	}
	told, err := ParsePublicKey(keys[0].Public().String())
	must(t, err)
	shared := keys[0].Secret(keys[1].Public())
	if len(shared) == 0 || !bytes.Equal(shared, keys[1].Secret(told)) || bytes.Equal(shared, keys[2].Secret(told)) {
		t.Error("the secret is not that of just two keys")
	}
	if secret := keys[0].Secret(PublicKey{}); secret != nil {
		t.Errorf("a point off the curve gave %x", secret)
	}
}

func FuzzParsePublicKey(f *testing.F) {
	f.Add(PublicKey{1}.String())
	f.Add("01")
	f.Fuzz(func(t *testing.T, text string) {
		if key, err := ParsePublicKey(text); err == nil && !bytes.EqualFold([]byte(key.String()), []byte(text)) {
			t.Errorf("%q was read as %v", text, key)
		}
	})
}
