package control

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
)

// Version is the protocol's. Both ends must have the same.
const Version = 2

const (
	magic      = 'M'
	headerSize = 16
	// maxPart bounds a frame's fields and its data. The largest in real use
	// is the table of a job's addresses, at some 200 bytes a process.
	maxPart = 256 << 20
	// firstRead is all that a stated length can make us allocate before its bytes arrive.
	firstRead = 64 << 10
)

// ErrVersion is returned for a frame of another version of the protocol.
var ErrVersion = errors.New("different versions of MPJ Go: build mpjrun and the program from the same one")

// Write sends one frame. Calls on one writer must not overlap.
func Write(w io.Writer, m Message) error {
	var fields []byte
	if m.Member != nil || m.Setup != nil || m.Launch != nil || m.Failure != nil || m.Files != nil {
		var err error
		if fields, err = json.Marshal(m); err != nil {
			return err
		}
	}
	if len(fields) > maxPart || len(m.Data) > maxPart {
		return fmt.Errorf("a control message passes the limit of %d bytes", maxPart)
	}
	frame := make([]byte, 0, headerSize+len(fields)+min(len(m.Data), firstRead))
	frame = append(frame, magic, Version, byte(m.Kind), 0)
	for _, n := range []int{m.Process, len(fields), len(m.Data)} {
		frame = binary.BigEndian.AppendUint32(frame, uint32(n))
	}
	frame = append(frame, fields...)
	if len(m.Data) <= firstRead {
		_, err := w.Write(append(frame, m.Data...))
		return err
	}
	if _, err := w.Write(frame); err != nil {
		return err
	}
	_, err := w.Write(m.Data)
	return err
}

// Read returns the next frame, or io.EOF if the stream ends between frames.
// A message that it returns has the fields that its kind calls for.
func Read(r io.Reader) (Message, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Message{}, err
	}
	process := binary.BigEndian.Uint32(header[4:])
	fieldsSize, dataSize := binary.BigEndian.Uint32(header[8:]), binary.BigEndian.Uint32(header[12:])
	switch {
	case header[0] == magic && header[1] != Version:
		return Message{}, ErrVersion
	case header[0] != magic || process >= 1<<31 || fieldsSize > maxPart || dataSize > maxPart:
		return Message{}, fmt.Errorf("not a control message: %q", header[:])
	}
	m := Message{Kind: Kind(header[2]), Process: int(process)}
	fields, err := readPart(r, int(fieldsSize))
	if err == nil && len(fields) > 0 {
		err = json.Unmarshal(fields, &m)
	}
	if err == nil {
		m.Data, err = readPart(r, int(dataSize))
	}
	if err == nil && !m.complete() {
		err = fmt.Errorf("a control message of kind %d is incomplete", m.Kind)
	}
	return m, err
}

func readPart(r io.Reader, size int) ([]byte, error) {
	var part []byte
	for len(part) < size {
		have := len(part)
		more := min(size-have, max(have, firstRead))
		part = slices.Grow(part, more)[:have+more]
		if _, err := io.ReadFull(r, part[have:]); errors.Is(err, io.EOF) {
			return nil, io.ErrUnexpectedEOF
		} else if err != nil {
			return nil, err
		}
	}
	return part, nil
}

func (m *Message) complete() bool {
	switch m.Kind {
	case Join:
		return m.Member != nil
	case Failed, Suspect, End:
		return m.Failure != nil
	case Welcome:
		return m.Setup.covers(1)
	case Start:
		l := m.Launch
		return l != nil && m.Setup.covers(l.Count) && len(l.Args) > 0 && len(l.Path)+len(l.Files) > 0
	}
	return true
}

// covers reports whether s places count processes from s.Process on.
func (s *Setup) covers(count int) bool {
	return s != nil && count > 0 && s.Process >= 0 && s.Process < len(s.Starts) &&
		count < len(s.Starts)-s.Process && ValidStarts(s.Starts)
}

// ValidStarts reports whether starts begins with 0 and gives every process a rank.
func ValidStarts(starts []int) bool {
	for i := 1; i < len(starts); i++ {
		if starts[i] <= starts[i-1] {
			return false
		}
	}
	return len(starts) > 1 && starts[0] == 0
}

// JoinCards packs cards, each behind its length.
func JoinCards(cards [][]byte) []byte {
	var table []byte
	for _, card := range cards {
		table = append(binary.AppendUvarint(table, uint64(len(card))), card...)
	}
	return table
}

// SplitCards unpacks the table of a job of count processes. The cards alias it.
func SplitCards(table []byte, count int) ([][]byte, error) {
	cards := make([][]byte, 0, min(count, len(table)))
	for len(cards) < count {
		size, n := binary.Uvarint(table)
		if n <= 0 || size > uint64(len(table)-n) {
			break
		}
		end := n + int(size)
		cards, table = append(cards, table[n:end:end]), table[end:]
	}
	if len(cards) != count || len(table) > 0 {
		return nil, errors.New("the table of addresses is damaged")
	}
	return cards, nil
}
