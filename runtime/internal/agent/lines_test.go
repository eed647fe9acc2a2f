package agent

import (
	"bufio"
	"bytes"
	"io"
	"testing"
)

type closingBuffer struct {
	bytes.Buffer
	io.Closer
}

func FuzzLines(f *testing.F) {
	f.Add([]byte("a\n\x00"), bytes.Repeat([]byte{0xff}, 2*lineBytes+1))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var sent closingBuffer
		for _, p := range [][]byte{first, second} {
			if n, err := (lineEncoder{&sent}).Write(p); n != len(p) || err != nil || n > 0 && !bytes.HasSuffix(sent.Bytes(), []byte("\n")) {
				t.Fatalf("wrote %d bytes as %q: %v", n, sent.Bytes(), err)
			}
		}
		if got, err := io.ReadAll(DecodeLines(bufio.NewReader(&sent))); err != nil || string(got) != string(first)+string(second) {
			t.Fatalf("read %q, %v", got, err)
		}
		if got, _ := io.ReadAll(DecodeLines(bufio.NewReader(bytes.NewReader(first)))); len(got) > len(first) {
			t.Fatalf("garbage grew to %q", got)
		}
	})
}
