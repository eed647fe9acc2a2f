package control

import (
	"bufio"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mpjgo/mpj/internal/transport/liveness"
)

// A Conn carries messages both ways. Posting never blocks, so a peer that has
// stopped reading holds up nobody who talks to other peers too.
type Conn struct {
	r     *bufio.Reader
	w     io.Writer
	heard atomic.Bool // bytes have come since Watch last looked

	mu      sync.Mutex // guards queue and drained
	queue   []Message
	drained chan struct{} // non-nil while a writer runs, and closed when it ends
}

// NewConn returns a connection over r and w, which the caller closes.
func NewConn(r io.Reader, w io.Writer) *Conn {
	c := &Conn{w: w}
	c.r = bufio.NewReaderSize(heardReader{r, &c.heard}, 1024)
	return c
}

// A heardReader counts any byte as a sign of life, since a large frame on a slow link
// holds back the heartbeats behind it.
type heardReader struct {
	io.Reader
	heard *atomic.Bool
}

func (n heardReader) Read(p []byte) (int, error) {
	size, err := n.Reader.Read(p)
	n.heard.Store(true)
	return size, err
}

// Receive returns the next message other than a heartbeat.
func (c *Conn) Receive() (Message, error) {
	for {
		if m, err := Read(c.r); err != nil || m.Kind != Beat {
			return m, err
		}
	}
}

// Post queues m, which must not change afterwards. If the connection is broken
// m is dropped, and Receive reports the break.
func (c *Conn) Post(m Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m.Kind == Beat && len(c.queue) > 0 {
		return
	}
	c.queue = append(c.queue, m)
	if c.drained == nil {
		c.drained = make(chan struct{})
		go c.drain()
	}
}

func (c *Conn) drain() {
	for {
		c.mu.Lock()
		batch := c.queue
		c.queue = nil
		if len(batch) == 0 {
			close(c.drained)
			c.drained = nil
			c.mu.Unlock()
			return
		}
		c.mu.Unlock()
		for _, m := range batch {
			if Write(c.w, m) != nil {
				break
			}
		}
	}
}

// Flush waits until all that was posted has been written, or for limit.
func (c *Conn) Flush(limit time.Duration) {
	c.mu.Lock()
	drained := c.drained
	c.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-time.After(limit):
		}
	}
}

// ErrSilent is Watch's verdict on a peer.
var ErrSilent = errors.New("silent")

// Watch sends heartbeats until stop is closed, or until the peer has been
// silent for timeout, when it returns ErrSilent. If alive is not nil it is
// asked at each silent beat, and can vouch for the peer. A timeout of zero
// returns at once.
func (c *Conn) Watch(timeout time.Duration, stop <-chan struct{}, alive func() bool) error {
	if liveness.AwaitSilence(timeout, stop, func() bool {
		c.Post(Message{Kind: Beat})
		return c.heard.Swap(false) || alive != nil && alive()
	}) {
		return ErrSilent
	}
	return nil
}
