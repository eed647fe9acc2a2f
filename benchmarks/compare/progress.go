package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

// A progress keeps one line up to date on a terminal, and elsewhere prints a line a round.
type progress struct {
	w                 io.Writer
	terminal, verbose bool
	start             time.Time
	lastRound         string
}

func newProgress(w io.Writer, verbose bool) *progress {
	p := &progress{w: w, verbose: verbose, start: time.Now()}
	if f, ok := w.(*os.File); ok && !verbose {
		info, err := f.Stat()
		p.terminal = err == nil && info.Mode()&os.ModeCharDevice != 0
	}
	return p
}

func (p *progress) show(format string, args ...any) {
	line := fmt.Sprintf("[%v] %s", time.Since(p.start).Round(time.Second), fmt.Sprintf(format, args...))
	if p.terminal {
		fmt.Fprintf(p.w, "\r\x1b[K%.79s", line)
	} else {
		fmt.Fprintln(p.w, line)
	}
}

func (p *progress) round(suite string, round, rounds int, j job) {
	text := fmt.Sprintf("%s: round %d of %d", suite, round, rounds)
	if p.terminal {
		p.show("%s: %v", text, j)
	} else if text != p.lastRound {
		p.show("%s", text)
	}
	p.lastRound = text
}

func (p *progress) command(cmd *exec.Cmd) {
	if p.verbose {
		p.show("%v", cmd)
	}
}

func (p *progress) clear() {
	if p.terminal {
		fmt.Fprint(p.w, "\r\x1b[K")
	}
}
