// Package pmi is a client of PMI-1, by which MPICH's mpiexec and Slurm's srun
// let the processes that they start trade short values.
package pmi

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"strconv"
	"strings"
)

const (
	// maxLine bounds a reply. Launchers allow values of about 1 KiB.
	maxLine = 16 << 10
	// piece is how many bytes go under one key. In hexadecimal they fit the
	// 256 characters that every launcher takes.
	piece = 120
	// maxPieces bounds a value.
	maxPieces = 256
)

// A Client is one process's connection to its launcher. It takes one call at a time.
type Client struct {
	w     io.Writer
	r     *bufio.Reader
	space string // the job's key-value space
}

// Open greets the launcher.
func Open(conn io.ReadWriter) (*Client, error) {
	c := newClient(conn)
	return c, c.greet()
}

// OpenPort greets a launcher that was reached at its port, by the id that it gave
// this process. It returns the process's index, and the job's count, which is at most limit.
func OpenPort(conn io.ReadWriter, id, limit int) (c *Client, index, count int, err error) {
	c = newClient(conn)
	if _, err := c.call("initack pmiid="+strconv.Itoa(id), "initack"); err != nil {
		return nil, 0, 0, err
	}
	settings := map[string]string{}
	for range 3 { // size, rank and debug
		reply, err := c.reply("initack", "set")
		if err != nil {
			return nil, 0, 0, err
		}
		maps.Copy(settings, reply)
	}
	count, _ = strconv.Atoi(settings["size"])
	if index, err = strconv.Atoi(settings["rank"]); err != nil || index < 0 || index >= count || count > limit {
		return nil, 0, 0, fmt.Errorf("PMI initack: the launcher calls this process %.20q of %.20q", settings["rank"], settings["size"])
	}
	return c, index, count, c.greet()
}

func newClient(conn io.ReadWriter) *Client {
	return &Client{w: conn, r: bufio.NewReaderSize(conn, maxLine)}
}

func (c *Client) greet() error {
	if _, err := c.call("init pmi_version=1 pmi_subversion=1", "response_to_init"); err != nil {
		return err
	}
	reply, err := c.call("get_my_kvsname", "my_kvsname")
	c.space = reply["kvsname"]
	return err
}

func (c *Client) call(request, answer string) (map[string]string, error) {
	name, _, _ := strings.Cut(request, " ") // the rest may be secret
	if _, err := io.WriteString(c.w, "cmd="+request+"\n"); err != nil {
		return nil, fmt.Errorf("PMI %s: %w", name, err)
	}
	return c.reply(name, answer)
}

// reply reads the next line, which must be answer to the request called name.
func (c *Client) reply(name, answer string) (map[string]string, error) {
	line, err := c.r.ReadSlice('\n')
	if err != nil {
		return nil, fmt.Errorf("PMI %s: no reply from the launcher: %w", name, err)
	}
	reply := map[string]string{}
	for field := range strings.FieldsSeq(string(line)) {
		key, value, _ := strings.Cut(field, "=")
		reply[key] = value
	}
	if reply["cmd"] != answer {
		return nil, fmt.Errorf("PMI %s: the launcher replied %.40q, not %s", name, reply["cmd"], answer)
	}
	if rc := reply["rc"]; rc != "" && rc != "0" {
		return nil, fmt.Errorf("PMI %s: the launcher refused with code %.20q: %.200q", name, rc, reply["msg"])
	}
	return reply, nil
}

// Put publishes a value, which others can get after the next Barrier.
// The key must be short and have no spaces.
func (c *Client) Put(key string, value []byte) error {
	if len(value) > piece*maxPieces {
		return fmt.Errorf("PMI put: a value of %d bytes passes the limit of %d", len(value), piece*maxPieces)
	}
	for i := 0; ; i++ {
		n, mark := len(value), "z" // the last piece
		if n > piece {
			n, mark = piece, "m"
		}
		request := fmt.Sprintf("put kvsname=%s key=%s.%d value=%s%x", c.space, key, i, mark, value[:n])
		if _, err := c.call(request, "put_result"); err != nil || mark == "z" {
			return err
		}
		value = value[n:]
	}
}

// Get returns a value that was Put.
func (c *Client) Get(key string) ([]byte, error) {
	var value []byte
	for i := range maxPieces {
		reply, err := c.call(fmt.Sprintf("get kvsname=%s key=%s.%d", c.space, key, i), "get_result")
		if err != nil {
			return nil, err
		}
		text := reply["value"]
		if text == "" || text[0] != 'm' && text[0] != 'z' {
			break
		}
		if value, err = hex.AppendDecode(value, []byte(text[1:])); err != nil {
			break
		}
		if text[0] == 'z' {
			return value, nil
		}
	}
	return nil, errors.New("PMI get: the launcher returned a damaged value")
}

// Barrier waits for every process of the job.
func (c *Client) Barrier() error {
	_, err := c.call("barrier_in", "barrier_out")
	return err
}

// Finalize tells the launcher that this process may now exit.
func (c *Client) Finalize() error {
	_, err := c.call("finalize", "finalize_ack")
	return err
}

// Abort asks the launcher to kill the job. There is no reply.
func (c *Client) Abort(status int) error {
	_, err := io.WriteString(c.w, "cmd=abort exitcode="+strconv.Itoa(status)+"\n")
	return err
}
