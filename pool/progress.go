package pool

import (
	"fmt"
	"io"
	"time"
)

// progressEvery is the least time between two writes of the line.
const progressEvery = 200 * time.Millisecond

// A progressLine counts finished tasks on a line that it rewrites.
type progressLine struct {
	to              io.Writer // nil for no line
	finished, total int
	shown           time.Time
}

func (p *progressLine) count() {
	if p.finished++; p.to != nil && time.Since(p.shown) >= progressEvery {
		p.shown = time.Now()
		p.write("")
	}
}

func (p *progressLine) end() {
	if p.to != nil {
		p.write("\n")
	}
}

func (p *progressLine) write(end string) {
	if p.total == unknown {
		fmt.Fprintf(p.to, "\r%d tasks done%s", p.finished, end)
	} else {
		fmt.Fprintf(p.to, "\r%d of %d tasks done%s", p.finished, p.total, end)
	}
}
