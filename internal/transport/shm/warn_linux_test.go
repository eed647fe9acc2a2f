package shm

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/mpjgo/mpj/xdev"
)

// limitFiles sets ulimit -f until the test ends. It holds for the whole process, so the test must not be parallel.
func limitFiles(t *testing.T, size int64) {
	var old unix.Rlimit
	must(t, unix.Getrlimit(unix.RLIMIT_FSIZE, &old))
	must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: uint64(size), Max: old.Max}))
	t.Cleanup(func() { must(t, unix.Setrlimit(unix.RLIMIT_FSIZE, &old)) })
}

// warnings gathers those of a job.
type warnings struct {
	mu    sync.Mutex
	texts []string
}

// on returns an edit that puts a process on a host. Another secret gives its sockets other names.
func (w *warnings) on(host rune) func(*xdev.Job) {
	return func(j *xdev.Job) {
		j.Secret, j.NoSharedMemory = []byte{byte(host)}, host == '-'
		j.Warn = func(text string) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.texts = append(w.texts, text)
		}
	}
}

// are checks for one warning that has all the parts, or for none if there are none.
func (w *warnings) are(t *testing.T, parts ...string) {
	t.Helper()
	if len(w.texts) != min(len(parts), 1) || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(w.texts[0], part) }) {
		t.Errorf("the warnings are %q; want %q", w.texts, parts)
	}
}

func TestFileLimitAtTheStart(t *testing.T) {
	_, forTwo := planFile(2, math.MaxInt64)
	for _, c := range []struct {
		hosts   string // of each process; - has turned shared memory off
		limit   int64
		sharing int
		warning []string
	}{
		{"aaa", forTwo - 1, 0, []string{"lost to 3 of 3", "ulimit -f", "raise"}},
		{"abbcc", forTwo - 1, 0, []string{"lost to 4 of 5", "ulimit -f"}},
		{"aaaa", forTwo, 2, []string{"lost to 2 of 4", "ulimit -f"}},
		{"aabbcc", forTwo, 6, nil},
		{"abc", forTwo - 1, 0, nil},
		{"a--", forTwo - 1, 0, nil},
	} {
		t.Run(c.hosts, func(t *testing.T) {
			limitFiles(t, c.limit)
			var w warnings
			var edits []func(*xdev.Job)
			for _, host := range c.hosts {
				edits = append(edits, w.on(host))
			}
			if sharing := slices.DeleteFunc(open(t, edits...), func(p *xdev.Process) bool { return Of(p) == nil }); len(sharing) != c.sharing {
				t.Errorf("%d processes share memory, not %d", len(sharing), c.sharing)
			}
			w.are(t, c.warning...)
		})
	}
}

func TestFileLimitLater(t *testing.T) {
	limitFiles(t, 16<<20)
	var w warnings
	for _, p := range open(t, w.on('a'), w.on('a')) {
		if _, err := Of(p).Create(16<<20 + 1); !errors.As(err, new(fileLimitError)) {
			t.Errorf("got %v", err)
		}
		s, err := Of(p).Create(16 << 20)
		must(t, err)
		s.Close()
	}
	w.are(t, "a window", "16385 KiB, and ulimit -f allows 16384 KiB")
}

func TestOneProcessWithoutTheFileIsBlamed(t *testing.T) {
	cards := []card{
		{cardHead: cardHead{HasFile: true, Room: 3}},
		{trouble: explain(unix.EMFILE)},
		{cardHead{Founder: alone}, explain(errStranger)},
	}
	var w warnings
	h := &Host{job: &xdev.Job{Starts: []int{0, 1, 2, 3}}}
	w.on('a')(h.job)
	lowest := groupByHost(cards)
	h.warnOfLeftOut(cards, lowest)
	w.are(t, "lost to 2 of 3", "in process 1 ", "ulimit -n")
}

func FuzzCard(f *testing.F) {
	f.Add(append(encode(cardHead{Version: version, HasFile: true, Room: 2, TroubleSize: 3}), "whyrest"...))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, rest, ok := parseCard(data, 2)
		if !ok {
			return
		}
		if !bytes.HasSuffix(data, append([]byte(c.trouble), rest...)) {
			t.Errorf("%x gives %+v and %x", data, c, rest)
		}
		h := &Host{job: &xdev.Job{Starts: []int{0, 1, 2}, Warn: func(string) {}}}
		lowest := groupByHost([]card{c, c})
		h.warnOfLeftOut([]card{c, c}, lowest)
	})
}
