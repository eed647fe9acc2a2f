package main

import (
	"fmt"
	"io"
	"os"
	"strings"
	"time"
)

// onTerminal reports whether somebody is watching standard error. Under mpjrun
// that is a pipe, and the launcher says where it leads.
func onTerminal() bool {
	if os.Getenv("TERM") == "dumb" {
		return false
	}
	info, err := os.Stderr.Stat()
	return os.Getenv("MPJ_TERMINAL") == "1" || err == nil && info.Mode()&os.ModeCharDevice != 0
}

// A progressBar keeps one line of a terminal up to date.
type progressBar struct {
	out   io.Writer
	total int
	drawn time.Time
}

// show redraws the bar ten times a second at most, and at the last step. Output
// travels in whole lines, so it moves the cursor up over the previous one.
func (p *progressBar) show(done int) error {
	if done < p.total && time.Since(p.drawn) < 100*time.Millisecond {
		return nil
	}
	const width = 40
	up := "\x1b[A"
	if p.drawn.IsZero() {
		up = ""
	}
	p.drawn = time.Now()
	_, err := fmt.Fprintf(p.out, "%s[%-*s] step %d of %d\n", up, width, strings.Repeat("#", width*done/p.total), done, p.total)
	return err
}
