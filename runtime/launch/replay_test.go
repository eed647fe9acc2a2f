package launch

import (
	"strings"
	"testing"
)

func TestReplayOfAPipe(t *testing.T) {
	r, in, buf := replay{limit: 4}, strings.NewReader("abcdef"), make([]byte, 3)
	defer r.close()
	if _, err := r.read(0, in, buf); err != nil || r.rewind() != nil {
		t.Fatal(err, r.lost)
	}
	if n, _ := r.read(0, in, buf); n > 0 {
		t.Error("a start that is over took input from the next")
	}
	again := ""
	if err := r.resend(func(p []byte) bool { again += string(p); return true }); err != nil || again != "abc" {
		t.Errorf("the second start got %q and %v", again, err)
	}
	if n, err := r.read(1, in, buf); string(buf[:n]) != "def" {
		t.Errorf("past the limit, it got %q and %v", buf[:n], err)
	}
	if r.rewind() == nil {
		t.Error("a third start would get only a part of its input")
	}
}
