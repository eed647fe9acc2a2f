package launch

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"github.com/mpjgo/mpj/runtime/internal/control"
)

const (
	// maxLine is how much of a line is held back for its end. A longer one is
	// passed on in pieces, and broken only if another process prints meanwhile.
	maxLine = 64 << 20
	// halfLineDelay is how long a half line is held that the user should see: any on a
	// terminal, such as a prompt, and elsewhere one that is redrawn after a carriage return.
	halfLineDelay = 40 * time.Millisecond
)

// An output merges what the processes print into our two streams, in whole lines.
type output struct {
	tagged         bool
	stdout, stderr *stream
	own            source // the launcher's messages
}

// A stream is standard output or standard error.
type stream struct {
	w        io.Writer
	terminal bool
	failed   func(error)
	*screen
}

// A screen is where a stream's bytes end up. Both may have the same.
type screen struct {
	mu   sync.Mutex // guards open and the sources that print here, and orders the writes
	open *source    // whose unfinished line came last
}

// A source is one process's part of a stream.
type source struct {
	to      *stream
	tag     string
	half    []byte
	redrawn bool // the unfinished line has had a carriage return
	timer   *time.Timer
}

func newOutput(tagged bool, failed func(error)) *output {
	o := &output{
		tagged: tagged,
		stdout: &stream{os.Stdout, isTerminal(os.Stdout), failed, &screen{}},
		stderr: &stream{os.Stderr, isTerminal(os.Stderr), failed, &screen{}},
	}
	out, _ := os.Stdout.Stat()
	if err, _ := os.Stderr.Stat(); os.SameFile(out, err) {
		o.stderr.screen = o.stdout.screen
	}
	o.own.to = o.stderr
	return o
}

// say prints one of the launcher's messages.
func (o *output) say(text string) {
	s := source{to: o.stderr}
	s.write(append(bytes.TrimRight([]byte("mpjrun: "+text), "\n"), '\n'))
}

// copy prints the Output messages of one host until they end. starts places its processes.
func (o *output) copy(to *stream, from io.Reader, starts []int) {
	sources := map[int]*source{}
	r := bufio.NewReader(from)
	for {
		m, err := control.Read(r)
		if err != nil || m.Process >= len(starts)-1 {
			break
		}
		s := sources[m.Process]
		if s == nil {
			s = &source{to: to, tag: o.tag(starts, m.Process)}
			sources[m.Process] = s
		}
		if len(m.Data) > 0 {
			s.write(m.Data)
		} else {
			s.flush()
		}
	}
	for _, s := range sources {
		s.flush()
	}
}

func (o *output) tag(starts []int, process int) string {
	first, last := starts[process], starts[process+1]-1
	switch {
	case !o.tagged:
		return ""
	case first == last:
		return fmt.Sprintf("[%d] ", first)
	}
	return fmt.Sprintf("[%d-%d] ", first, last)
}

func (s *source) write(p []byte) {
	s.to.mu.Lock()
	defer s.to.mu.Unlock()
	if end := bytes.LastIndexByte(p, '\n') + 1; end > 0 {
		lines := p[:end]
		if len(s.half) > 0 {
			lines = append(s.half, lines...)
		}
		s.half, s.redrawn, p = nil, false, p[end:]
		s.printLines(lines)
	}
	s.half = append(s.half, p...)
	s.redrawn = s.redrawn || bytes.IndexByte(p, '\r') >= 0
	switch {
	case len(s.half) > maxLine:
		s.printHalf()
	case len(s.half) > 0 && (s.to.terminal || s.redrawn) && s.timer == nil:
		s.timer = time.AfterFunc(halfLineDelay, s.showHalf)
	}
}

func (s *source) showHalf() {
	s.to.mu.Lock()
	defer s.to.mu.Unlock()
	s.timer = nil
	// The line that set the timer may have ended.
	if s.to.terminal || s.redrawn {
		s.printHalf()
	}
}

// flush prints the half line.
func (s *source) flush() {
	s.to.mu.Lock()
	defer s.to.mu.Unlock()
	s.printHalf()
}

func (s *source) printHalf() {
	half := s.half
	s.half = nil
	if s.tag != "" {
		before, marked, _ := bytes.Cut(half, []byte(control.RankMark))
		s.print(s.tag, before)
		if len(marked) > 0 && s.to.open == s {
			s.print("", []byte("\n"))
		}
		half = marked
	}
	s.print("", half)
}

// printLines tags whole lines. A line that a rank has tagged itself may have
// landed in the middle of one of the process's, which then waits for its rest.
func (s *source) printLines(lines []byte) {
	if s.tag == "" {
		s.print("", lines)
		return
	}
	var out []byte
	open := s.to.open == s
	for line := range bytes.Lines(lines) {
		before, marked, found := bytes.Cut(line, []byte(control.RankMark))
		s.half = append(s.half, before...)
		switch {
		case found && open:
			out = append(append(out, '\n'), marked...)
		case found:
			out = append(out, marked...)
		case open:
			out, s.half = append(out, s.half...), nil
		default:
			out, s.half = append(append(out, s.tag...), s.half...), s.half[:0]
		}
		open = false
	}
	s.print("", out)
}

// print writes text, behind tag if it begins a line. It first ends a line that
// another source left unfinished.
func (s *source) print(tag string, text []byte) {
	if len(text) == 0 {
		return
	}
	to := s.to
	if to.open != s {
		if to.open != nil {
			tag = "\n" + tag
		}
		if tag != "" {
			text = append([]byte(tag), text...)
		}
	}
	if to.open = nil; text[len(text)-1] != '\n' {
		to.open = s
	}
	if _, err := to.w.Write(text); err != nil {
		to.w = io.Discard
		to.failed(err)
	}
}
