package rendezvous

import (
	"bytes"
	"io"
	"net"
	"slices"
	"testing"
	"testing/iotest"
)

// A tape is a connection that reads and writes memory.
type tape struct {
	net.Conn
	r io.Reader
	w io.Writer
}

func (t tape) Read(p []byte) (int, error)  { return t.r.Read(p) }
func (t tape) Write(p []byte) (int, error) { return t.w.Write(p) }

func FuzzBeatsMayFallAnywhere(f *testing.F) {
	for at := range uint(8) {
		f.Add([]byte{beat, escape, 0, 1, escape}, at)
	}
	f.Fuzz(func(t *testing.T, data []byte, at uint) {
		var sent bytes.Buffer
		if _, err := (&escaped{Conn: tape{w: &sent}}).Write(data); err != nil {
			t.Fatal(err)
		}
		stream := slices.Insert(sent.Bytes(), int(at%uint(sent.Len()+1)), beat, beat)
		got, err := io.ReadAll(&escaped{Conn: tape{r: iotest.OneByteReader(bytes.NewReader(stream))}})
		if err != nil || !bytes.Equal(got, data) {
			t.Errorf("%x came as %x, %v", data, got, err)
		}
	})
}
