package agent

import (
	"bufio"
	"encoding/base64"
	"io"
	"slices"
)

// EnvLines makes an agent send all that follows its greeting as lines of base64.
// Slurm holds a task's output back until a newline, so binary frames would stall.
const EnvLines = "MPJ_AGENT_LINES"

// lineBytes makes lines that fit Slurm's messages of 1,024 bytes.
const lineBytes = 750

type lineEncoder struct{ io.WriteCloser }

func (e lineEncoder) Write(p []byte) (int, error) {
	var text []byte
	for piece := range slices.Chunk(p, lineBytes) {
		text = append(base64.StdEncoding.AppendEncode(text, piece), '\n')
	}
	if _, err := e.WriteCloser.Write(text); err != nil {
		return 0, err
	}
	return len(p), nil
}

// DecodeLines returns a reader of what an agent sends under EnvLines.
func DecodeLines(r *bufio.Reader) io.Reader { return &lineDecoder{lines: r} }

type lineDecoder struct {
	lines       *bufio.Reader
	buf, unread []byte
}

func (d *lineDecoder) Read(p []byte) (int, error) {
	for len(d.unread) == 0 {
		line, err := d.lines.ReadSlice('\n')
		if err == nil {
			d.buf, err = base64.StdEncoding.AppendDecode(d.buf[:0], line)
		}
		if err != nil {
			return 0, err
		}
		d.unread = d.buf
	}
	n := copy(p, d.unread)
	d.unread = d.unread[n:]
	return n, nil
}
