package pool

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"
	"strings"
)

// A journal is a stored format: later releases must read it. Version 1 is the 16 bytes "MPJ pool journal",
// the version in 4 bytes, and then a record for each task that has succeeded, in any order. Numbers are little-endian.
//
//	bytes
//	8      the task's index
//	8      t
//	8      r
//	4      the CRC-32C of the body
//	4      the CRC-32C of the 28 bytes above, which end the head
//	t + r  the body: the task and then its result, each as value.Encode gives it
//
// A crash can tear only the end of the file. So a bad record is dropped if no sound head follows it, and is damage otherwise.
const (
	journalMagic   = "MPJ pool journal"
	journalVersion = 1
	journalStart   = journalMagic + string(rune(journalVersion)) + "\x00\x00\x00"

	taskSizeAt, resultSizeAt, bodySumAt, headSumAt, headSize = 8, 16, 24, 28, 32
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	little     = binary.LittleEndian
)

// A record says where a journal has a task and its result.
type record struct {
	index                      uint64
	body, taskSize, resultSize int64
}

func (r record) end() int64 { return r.body + r.taskSize + r.resultSize }

func appendRecord(data []byte, index int, task, result []byte) []byte {
	start := len(data)
	for _, n := range []int{index, len(task), len(result)} {
		data = little.AppendUint64(data, uint64(n))
	}
	data = little.AppendUint32(data, crc32.Update(crc32.Checksum(task, castagnoli), castagnoli, result))
	data = little.AppendUint32(data, crc32.Checksum(data[start:], castagnoli))
	return append(append(data, task...), result...)
}

// scanJournal returns the records of a file of the given size, by index, and the length of
// the part that is whole. That is 0 if even the start is torn.
func scanJournal(file io.Reader, size int64) (records []record, whole int64, err error) {
	in := bufio.NewReaderSize(io.LimitReader(file, size), 1<<16)
	if started, err := readStart(in); !started {
		return nil, 0, err
	}
	whole = int64(len(journalStart))
	sum, buffer := crc32.New(castagnoli), make([]byte, 1<<16)
	for at := whole; size-at >= headSize; {
		head, err := in.Peek(headSize)
		if err != nil {
			return nil, 0, err
		}
		if crc32.Checksum(head[:headSumAt], castagnoli) != little.Uint32(head[headSumAt:]) {
			_, _ = in.Discard(1) // Peek has it
			at++
			continue
		}
		if at > whole {
			return nil, 0, fmt.Errorf("it is damaged at byte %d; cut it to that length to keep the results before, or delete it", whole)
		}
		taskSize, resultSize, rest := little.Uint64(head[taskSizeAt:]), little.Uint64(head[resultSizeAt:]), uint64(size-at-headSize)
		if taskSize > rest || resultSize > rest-taskSize {
			break
		}
		r, wantSum := record{little.Uint64(head), at + headSize, int64(taskSize), int64(resultSize)}, little.Uint32(head[bodySumAt:])
		_, _ = in.Discard(headSize)
		sum.Reset()
		if _, err := io.CopyBuffer(sum, io.LimitReader(in, r.end()-r.body), buffer); err != nil {
			return nil, 0, err
		}
		if at = r.end(); sum.Sum32() == wantSum {
			records, whole = append(records, r), at
		}
	}
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.index, b.index) })
	return slices.CompactFunc(records, func(a, b record) bool { return a.index == b.index }), whole, nil
}

// readStart reports whether the file has all of journalStart. One that has only a part of it is no error.
func readStart(in io.Reader) (bool, error) {
	start := make([]byte, len(journalStart))
	n, err := io.ReadFull(in, start)
	switch text := string(start[:n]); {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return false, err
	case strings.HasPrefix(journalStart, text):
		return err == nil, nil
	case err == nil && strings.HasPrefix(text, journalMagic):
		return false, fmt.Errorf("it has the unknown version %d; use the MPJ Go that wrote it", little.Uint32(start[len(journalMagic):]))
	}
	return false, errors.New("the file is not a journal; give another path")
}
