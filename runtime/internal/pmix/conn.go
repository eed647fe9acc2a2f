package pmix

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"sync"
)

const (
	// headerSize is that of a 64-bit server: index, tag, length and padding.
	headerSize = 16
	// maxReply bounds a message. The longest, the job's information, takes about 110 bytes a process.
	maxReply = 1 << 30
	// firstTag is the first that a request may have. Lower ones mark events, which we drop.
	firstTag = 101
)

// A conn carries requests to the server, and matches its replies to them by tag.
type conn struct {
	socket net.Conn
	index  uint32        // the server's number for this connection, or 0: see skipLateIndex
	gone   chan struct{} // closed when the connection has ended
	err    error         // why; fixed once gone is closed

	mu      sync.Mutex // guards the rest
	nextTag uint32
	waiting map[uint32]chan []byte
}

func dial(s server) (*conn, error) {
	socket, err := net.Dial("tcp", s.address.String())
	if err != nil {
		return nil, err
	}
	index, err := handshake(socket, s)
	if err != nil {
		socket.Close()
		return nil, err
	}
	c := &conn{socket: socket, index: index, gone: make(chan struct{}), nextTag: firstTag, waiting: map[uint32]chan []byte{}}
	go c.receive()
	return c, nil
}

// handshake says who we are, and returns the connection's index. It uses neither encoding.
func handshake(socket io.ReadWriter, s server) (index uint32, err error) {
	const (
		credentialSize = 8
		simpleClient   = 0
	)
	body := binary.BigEndian.AppendUint32([]byte("native\x00"), credentialSize)
	body = binary.NativeEndian.AppendUint32(body, uint32(os.Geteuid()))
	body = binary.NativeEndian.AppendUint32(body, uint32(os.Getegid()))
	body = append(append(body, simpleClient), s.namespace+"\x00"...)
	body = binary.BigEndian.AppendUint32(body, s.rank)
	body = append(body, s.protocol.release+"\x00"+s.protocol.name+"\x00"...)
	// The hash store sends values in replies. The others leave them in shared memory, as C structures.
	body = append(append(body, s.encoding.bufferType()), "hash\x00"...)
	if _, err := socket.Write(frame(binary.NativeEndian, math.MaxUint32, math.MaxUint32, body)); err != nil {
		return 0, err
	}
	var status int32
	if err = binary.Read(socket, binary.BigEndian, &status); err == nil && status != 0 {
		return 0, refusal(status)
	} else if err == nil {
		err = binary.Read(socket, binary.BigEndian, &index)
	}
	if errors.Is(err, io.EOF) {
		err = errors.New("the launcher hung up, as it does on a process that it did not start")
	}
	return index, err
}

// skipLateIndex drops what is left of the handshake of OpenPMIx 2.1 to 2.2.2 and 3.0 to 3.1.2. They
// send the status twice, so handshake took the second for the index, and the true one precedes the
// first reply. They do not tell their version: the sign is that the reply's tag comes one word late.
// The wrong index does no harm, as a server knows a client by its socket.
func skipLateIndex(r *bufio.Reader) {
	words, err := r.Peek(12) // the next read meets the same error
	if err == nil && binary.BigEndian.Uint32(words[4:]) != firstTag && binary.BigEndian.Uint32(words[8:]) == firstTag {
		_, _ = r.Discard(4) // they are in the buffer
	}
}

func refusal(status int32) error { return fmt.Errorf("the launcher refused with status %d", status) }

func frame(order binary.AppendByteOrder, index, tag uint32, body []byte) (message []byte) {
	for _, field := range []uint32{index, tag, uint32(len(body)), 0} {
		message = order.AppendUint32(message, field)
	}
	return append(message, body...)
}

// readFrame allocates as bytes arrive, not as the header claims.
func readFrame(r io.Reader) (tag uint32, body []byte, err error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return 0, nil, err
	}
	length := binary.BigEndian.Uint32(header[8:])
	if length > maxReply {
		return 0, nil, fmt.Errorf("a message of %d bytes passes the limit of %d", length, maxReply)
	}
	var buf bytes.Buffer
	_, err = io.CopyN(&buf, r, int64(length))
	return binary.BigEndian.Uint32(header[4:]), buf.Bytes(), err
}

func (c *conn) receive() {
	defer close(c.gone)
	r := bufio.NewReader(c.socket)
	if c.index == 0 {
		skipLateIndex(r)
	}
	for {
		tag, body, err := readFrame(r)
		if err != nil {
			c.err = err
			return
		}
		c.mu.Lock()
		if reply := c.waiting[tag]; reply != nil {
			reply <- body
			delete(c.waiting, tag)
		}
		c.mu.Unlock()
	}
}

// call sends a request and waits for its reply.
func (c *conn) call(request []byte) ([]byte, error) {
	reply := make(chan []byte, 1)
	c.mu.Lock()
	tag := c.nextTag
	c.nextTag++
	c.waiting[tag] = reply
	c.mu.Unlock()
	if _, err := c.socket.Write(frame(binary.BigEndian, c.index, tag, request)); err != nil {
		return nil, err
	}
	select {
	case body := <-reply:
		return body, nil
	case <-c.gone:
		if len(reply) > 0 {
			return <-reply, nil
		}
		return nil, fmt.Errorf("no reply from the launcher: %w", c.err)
	}
}
