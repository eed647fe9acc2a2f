package agent

import (
	"encoding/binary"
	"io"
	"os"
	"time"
)

// The launcher's standard input may be meant for the next command of a script or a
// terminal, so it is read only when rank 0's process waits for it. On the Stdin
// stream the launcher sends pieces of input, each behind its length. The length 0
// asks instead, and the agent answers with a size once the process waits.

const (
	// MaxInput is the largest size that AwaitReader returns.
	MaxInput = 64 << 10
	// The agent looks for a waiting reader at intervals that grow between these.
	firstReaderPoll, lastReaderPoll = 50 * time.Microsecond, 100 * time.Millisecond
)

// AwaitReader waits until rank 0's process waits for input, and returns how many bytes it asked for.
func (l *Link) AwaitReader() (int, error) {
	if err := writeSize(l.Stdin, 0); err != nil {
		return 0, err
	}
	size, err := readSize(l.Stdin)
	return int(min(max(size, 1), MaxInput)), err
}

// SendInput passes bytes to rank 0's process. Closing Stdin ends its input.
func (l *Link) SendInput(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	_, err := l.Stdin.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(p))), p...))
	return err
}

func writeSize(w io.Writer, size int) error { return binary.Write(w, binary.BigEndian, uint32(size)) }

func readSize(r io.Reader) (size uint32, err error) {
	err = binary.Read(r, binary.BigEndian, &size)
	return size, err
}

// An inputPipe is the standard input of rank 0's process, when that comes over the link.
type inputPipe struct{ r, w *os.File }

// feed serves the Stdin stream for the process c, until the input ends or c exits.
func (p inputPipe) feed(stream io.ReadWriter, c *child) {
	go func() {
		<-c.exited
		p.r.Close()
	}()
	defer p.w.Close()
	for {
		size, err := readSize(stream)
		if err == nil && size > 0 {
			_, err = io.CopyN(p.w, stream, int64(size))
		} else if err == nil {
			wanted := p.awaitReader(c)
			if wanted == 0 {
				return
			}
			err = writeSize(stream, wanted)
		}
		if err != nil { // a program need not read all its input
			return
		}
	}
}

// awaitReader returns the size of the read that waits on the pipe, or 0 once c has exited.
func (p inputPipe) awaitReader(c *child) int {
	for pause := firstReaderPoll; ; pause = min(2*pause, lastReaderPoll) {
		if size := blockedRead(p.r, c.process.Pid, int(c.pid.Load())); size > 0 {
			return size
		}
		select {
		case <-c.exited:
			return 0
		case <-time.After(pause):
		}
	}
}

// startOnLink starts rank 0's process with its standard input coming over the link.
func (c *child) startOnLink(site *site, env []string, cpus []int) error {
	r, w, err := os.Pipe()
	if err != nil {
		return err
	}
	if err := c.start(site, env, r, cpus); err != nil {
		Pipes{r, w}.Close()
		return err
	}
	go inputPipe{r, w}.feed(c.agent.link.Stdin, c)
	return nil
}
