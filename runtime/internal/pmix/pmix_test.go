package pmix

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
)

// cmd/mpjrun's tests run the client against Open MPI. These cover what its servers never do.

var encodings = []encoding{{false, false}, {false, true}, {true, false}, {true, true}}

func environment(entries ...string) func(string) string {
	values := map[string]string{"PMIX_NAMESPACE": "job", "PMIX_RANK": "1"}
	for _, entry := range entries {
		name, value, _ := strings.Cut(entry, "=")
		values[name] = value
	}
	return func(name string) string { return values[name] }
}

func TestEnvironmentIsChecked(t *testing.T) {
	const uri = "PMIX_SERVER_URI3=a.b.0;tcp6://[::1]:9 "
	for env, want := range map[string]string{
		"PMIX_SERVER_URI90=x PMIX_VERSION=9.0.1": "PMIx version 9.0.1 offers none",
		"PMIX_SERVER_URI41=0:/tmp/socket":        "holds no TCP address",
		uri + "PMIX_SECURITY_MODE=munge":         `only "munge" credentials`,
		uri + "PMIX_RANK=-1":                     "name no process",
		uri + "PMIX_NAMESPACE=":                  "name no process",
	} {
		if _, err := findServer(environment(strings.Fields(env)...)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", env, err, want)
		}
	}
	s, err := findServer(environment(strings.Fields(uri + "PMIX_SERVER_URI21=x PMIX_SECURITY_MODE=munge,native")...))
	if err != nil || s.protocol.name != "v3" || s.address.String() != "[::1]:9" {
		t.Errorf("got %+v, %v", s, err)
	}
}

func TestLayout(t *testing.T) {
	for e, want := range map[encoding]string{
		{}:                               "00000001 00000002 6b00 001b 000f 0000000000000001 ff",
		{varints: true}:                  "02 04 6b00 1b 01 ff",
		{varints: true, described: true}: "09 02 1c 04 6b00 1b 01 ff",
	} {
		got := (&encoder{encoding: e}).key("k", typeByteObject).bytes([]byte{0xff}).data
		if hex.EncodeToString(got) != strings.ReplaceAll(want, " ", "") {
			t.Errorf("%+v: got %x, want %s", e, got, want)
		}
	}
}

// serve accepts one client, answers each of its requests with an event and then a reply, and hangs up.
func serve(t *testing.T, replies ...*encoder) func(string) string {
	return serveWith(t, []uint32{0, 0}, frame(binary.BigEndian, 0, 0, []byte("event")), replies...)
}

// serveWith is serve with the words that answer the handshake, and the event.
func serveWith(t *testing.T, handshake []uint32, event []byte, replies ...*encoder) func(string) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	go func() {
		socket, err := l.Accept()
		if err != nil {
			return
		}
		defer socket.Close()
		// The client reports any failure of these calls.
		header := make([]byte, headerSize)
		_, _ = io.ReadFull(socket, header)
		_, _ = io.CopyN(io.Discard, socket, int64(binary.NativeEndian.Uint32(header[8:])))
		_ = binary.Write(socket, binary.BigEndian, handshake)
		for _, reply := range replies {
			tag, _, _ := readFrame(socket)
			_, _ = socket.Write(slices.Concat(event, frame(binary.BigEndian, 0, tag, reply.data)))
		}
	}()
	return environment("PMIX_SERVER_URI3=server.0;tcp4://" + l.Addr().String())
}

func TestBadRepliesAreErrors(t *testing.T) {
	size := func(n uint32) *encoder { return new(encoder).key("pmix.job.size", typeUint32).uint32(n) }
	status := func(n int32) *encoder { return new(encoder).item(typeStatus).int32(n) }
	for _, info := range []*encoder{size(1), size(9), status(0)} {
		if _, _, count, err := Open(serve(t, info), 8); err == nil {
			t.Errorf("%x gave a count of %d", info.data, count)
		}
	}
	c, index, count, err := Open(serve(t, size(2), status(-46), status(0), status(0).key("k", typeByteObject).size(1<<30), new(encoder)), 8)
	if err != nil || index != 1 || count != 2 {
		t.Fatalf("process %d of %d: %v", index, count, err)
	}
	for _, want := range []string{"status -46", "lacks the key", "damaged", "damaged"} {
		if _, err := c.Get(0, "k"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if <-c.Gone(); c.Barrier() == nil {
		t.Error("a barrier succeeded without a server")
	}
}

func TestStatusMayComeTwice(t *testing.T) {
	for _, index := range []uint32{0, 1, firstTag} {
		for _, handshake := range [][]uint32{{0, index}, {0, 0, index}} {
			info := new(encoder).key("pmix.job.size", typeUint32).uint32(2)
			info.raw(make([]byte, firstTag-len(info.data))...) // so that its length looks like its tag
			c, _, count, err := Open(serveWith(t, handshake, nil, info, new(encoder).item(typeStatus).int32(0)), 8)
			if err == nil {
				err = c.Barrier()
			}
			if err != nil || count != 2 {
				t.Errorf("after the handshake %v: %d processes, %v", handshake, count, err)
			}
		}
	}
}

var uris = map[string]string{
	"s.0;tcp4://127.0.0.1:4000":    "127.0.0.1:4000",
	"s.0;tcp6://::1:4000":          "[::1]:4000",
	"s.0;tcp6://[::1]:4000":        "[::1]:4000",
	"s.0;tcp6://fd00:::4000":       "[fd00::]:4000",
	"s.0;tcp6://fe80::1%eth0:4000": "[fe80::1%eth0]:4000",
	"s.0;tcp6://::1":               "invalid AddrPort",
	"s.0;tcp6://::1:65536":         "invalid AddrPort",
	"s.0;tcp4://":                  "invalid AddrPort",
}

func TestURI(t *testing.T) {
	for uri, want := range uris {
		if s, err := findServer(environment("PMIX_SERVER_URI3=" + uri)); s.address.String() != want || (err == nil) != s.address.IsValid() {
			t.Errorf("%s gives %v, %v; want %s", uri, s.address, err, want)
		}
	}
}

func FuzzURI(f *testing.F) {
	for uri := range uris {
		f.Add(uri)
	}
	f.Fuzz(func(t *testing.T, uri string) {
		if address, err := parseURI(uri); err == nil {
			if again, err := parseURI("s.0;tcp://" + address.String()); err != nil || again != address {
				t.Errorf("%q gives %v, which reads back as %v, %v", uri, address, again, err)
			}
		}
	})
}

func FuzzReply(f *testing.F) {
	for _, e := range encodings {
		f.Add(frame(binary.BigEndian, 0, firstTag, (&encoder{encoding: e}).item(typeStatus).int32(0).key("k", typeByteObject).bytes([]byte("value")).data), int32(-46))
	}
	f.Fuzz(func(t *testing.T, data []byte, status int32) {
		r := bufio.NewReader(bytes.NewReader(data))
		skipLateIndex(r)
		_, body, _ := readFrame(r)
		for _, e := range encodings {
			d := decoder{encoding: e, data: body}
			d.status()
			value := d.seek("k", typeByteObject).bytes()
			if !bytes.Contains(data, value) || d.err != nil && len(value) > 0 {
				t.Errorf("%+v: %x gave %x, %v", e, data, value, d.err)
			}

			whole := (&encoder{encoding: e}).item(typeStatus).int32(status).key("k", typeByteObject).bytes(data).data
			d = decoder{encoding: e, data: whole}
			if d.status() != status || !bytes.Equal(d.seek("k", typeByteObject).bytes(), data) || d.err != nil {
				t.Errorf("%+v: %d and %x do not come back: %v", e, status, data, d.err)
			}
			d = decoder{encoding: e, data: whole[:len(whole)-1]}
			if d.seek("k", typeByteObject).bytes(); !errors.Is(d.err, errDamaged) {
				t.Errorf("%+v: a cut reply gave %v", e, d.err)
			}
		}
	})
}
