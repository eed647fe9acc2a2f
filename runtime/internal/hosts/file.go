package hosts

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"
	"unicode/utf16"
)

// maxFile bounds a machines file. PBS writes a line for every core.
const maxFile = 256 << 20

// ReadFile reads a machines file.
func ReadFile(path string) ([]Host, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the machines file: %w", err)
	}
	defer f.Close()
	var data []byte
	info, err := f.Stat()
	if err == nil && info.Size() <= maxFile {
		data, err = io.ReadAll(io.LimitReader(f, maxFile+1))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the machines file: %w", err)
	}
	if info.Size() > maxFile || len(data) > maxFile {
		return nil, fmt.Errorf("%s: a machines file may have at most %d MiB", path, maxFile>>20)
	}
	hosts, err := Parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return hosts, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x1a", "\n", "\ufeff", "", "\u200b", "")

// Parse reads the text of a machines file.
func Parse(data []byte) ([]Host, error) {
	var l list
	number := 0
	for line := range strings.Lines(lineEnds.Replace(decode(data))) {
		number++
		line, _, _ = strings.Cut(line, "#")
		words := split(line)
		if len(words) == 0 {
			continue
		}
		h, err := parseLine(words)
		if err == nil {
			err = l.add(h)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", number, err)
		}
	}
	if len(l.hosts) == 0 {
		return nil, errors.New("no host is named: write one on each line")
	}
	return l.hosts, nil
}

// decode turns UTF-16 into UTF-8. Without a byte order mark, the first NUL shows the order.
func decode(data []byte) string {
	var order binary.ByteOrder
	switch zero := bytes.IndexByte(data, 0); {
	case bytes.HasPrefix(data, []byte{0xff, 0xfe}):
		order = binary.LittleEndian
	case bytes.HasPrefix(data, []byte{0xfe, 0xff}), zero == 0:
		order = binary.BigEndian
	case zero == 1:
		order = binary.LittleEndian
	default:
		return string(data)
	}
	units := make([]uint16, len(data)/2)
	for i := range units {
		units[i] = order.Uint16(data[2*i:])
	}
	return string(utf16.Decode(units))
}

// split returns the words of a line. Space around = and before a count's colon does not part them.
func split(line string) []string {
	var words []string
	for _, word := range strings.FieldsFunc(line, unicode.IsSpace) {
		last := len(words) - 1
		if last >= 0 && len(words[last]) < 512 && (word[0] == '=' || word[0] == ':' || strings.HasSuffix(words[last], "=") ||
			strings.HasSuffix(words[last], ":") && !strings.HasSuffix(words[last], "::")) {
			words[last] += word
		} else {
			words = append(words, word)
		}
	}
	return words
}

func parseLine(words []string) (Host, error) {
	h, err := parseHost(words[0])
	if err != nil {
		return h, err
	}
	maxSlots := 0
	for _, word := range words[1:] {
		key, value, _ := strings.Cut(word, "=")
		switch key = strings.ToLower(key); key {
		case "slots", "cpu", "count":
			if h.Counted {
				return h, fmt.Errorf("the slots of %s are given twice", h.Name)
			}
			h.Slots, err = count(key, value)
			h.Counted = true
		case "max_slots", "max-slots":
			maxSlots, err = count(key, value)
		case "instances":
			if h.Instances != 0 {
				return h, fmt.Errorf("the instances of %s are given twice", h.Name)
			}
			h.Instances, err = count(key, value)
		case "user", "username":
			if h.User != "" || !plain(value, "@\\") {
				return h, fmt.Errorf("%.80q does not give %s one user name", word, h.Name)
			}
			h.User = value
		default:
			err = fmt.Errorf("%.80q is unknown: a line has one host, then perhaps slots=N and instances=K", word)
		}
		if err != nil {
			return h, err
		}
	}
	if maxSlots > 0 && !h.Counted {
		h.Slots, h.Counted = maxSlots, true
	}
	return h, nil
}
