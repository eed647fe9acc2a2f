package raw

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"time"
)

func TestStreamCopiesExactlyItsSource(t *testing.T) { checkCopies(t, Stream) }

func checkCopies(t *testing.T, copyTo func(dst, src []byte)) {
	src := make([]byte, 9000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src) // it never fails
	for _, at := range []int{0, 8, 64} {
		for n := 0; n < len(src); n += 1 + n/7 {
			dst := make([]byte, 16<<10)
			copyTo(dst[at:], src[:n])
			if !bytes.Equal(dst[at:][:n], src[:n]) || bytes.Count(dst[at+n:], []byte{0}) != len(dst)-at-n {
				t.Fatalf("%d bytes at %d differ, or those after them", n, at)
			}
		}
	}
}

func TestTrialFollowsTheQuickerWay(t *testing.T) {
	if !CanStream() {
		t.Skip("this build or processor cannot write past the caches")
	}
	var trial Trial
	// streamsOf returns how many of so many copies are streams. Every tenth is interrupted.
	streamsOf := func(copies int, cached time.Duration) (n int) {
		for i := range copies {
			streams, took := trial.Streams(), cached
			if streams {
				n, took = n+1, time.Microsecond
			}
			if i%10 == 9 {
				took += time.Second
			}
			trial.Took(took, 32<<10, streams)
		}
		return n
	}
	for _, phase := range []struct {
		cached time.Duration
		want   int
	}{{1200, trialTurns}, {4000, trialEvery - trialTurns}, {1200, trialTurns}, {4000, trialEvery - trialTurns}} {
		streamsOf(trialEvery, phase.cached)
		if got := streamsOf(trialEvery, phase.cached); got != phase.want {
			t.Errorf("where the caches take %v, %d copies are streams, want %d", phase.cached, got, phase.want)
		}
	}
	if trial.StreamsFrom(make([]byte, 1)) {
		t.Error("a new slice gets no trial")
	}
}
