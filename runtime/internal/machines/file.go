package machines

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"
	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFile bounds a machines file. PBS writes a line for every core.
const maxFile = 256 << 20

// A File is what a machines file says.
type File struct {
	Hosts []Host
	// Warnings tells of what the file asks for and mpjrun does not do, once for each kind.
	Warnings []string
}

// ReadFile reads a machines file. Its relative hosts, such as +n0, are those of allocation.
func ReadFile(path string, allocation []Host) (File, error) {
	f, err := os.Open(path)
	if err != nil {
		return File{}, fmt.Errorf("cannot read the machines file: %w", err)
	}
	defer f.Close()
	var data []byte
	info, err := f.Stat()
	if err == nil && info.Size() <= maxFile {
		data, err = io.ReadAll(io.LimitReader(f, maxFile+1))
	}
	if err != nil {
		return File{}, fmt.Errorf("cannot read the machines file: %w", err)
	}
	if info.Size() > maxFile || len(data) > maxFile {
		return File{}, fmt.Errorf("%s: a machines file may have at most %d MiB", path, maxFile>>20)
	}
	file, err := Parse(data, allocation)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", path, err)
	}
	for i, warning := range file.Warnings {
		file.Warnings[i] = path + ": " + warning
	}
	return file, nil
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x1a", "\n", "\ufeff", "", "\u200b", "")

// Parse reads the text of a machines file.
func Parse(data []byte, allocation []Host) (File, error) {
	p := parser{allocation: allocation, warned: map[string]bool{}}
	commentLine := 0 // where the open /* comment began
	for rest := range strings.Lines(lineEnds.Replace(decode(data))) {
		for p.line++; rest != ""; {
			if commentLine != 0 {
				var closed bool
				if _, rest, closed = strings.Cut(rest, "*/"); closed {
					commentLine = 0
				}
				continue
			}
			entry, comment := cutComment(rest)
			if err := p.parseEntry(split(entry)); err != nil {
				return File{}, fmt.Errorf("line %d: %w", p.line, err)
			}
			if rest = ""; strings.HasPrefix(comment, "/*") {
				rest, commentLine = comment[2:], p.line
			}
		}
	}
	if commentLine != 0 {
		p.line = commentLine
		p.warn("/*", "the comment has no */, so the rest of the file is ignored")
	}
	return p.finish()
}

// cutComment splits text where #, // or /* first begins a comment.
func cutComment(text string) (before, comment string) {
	for i := range len(text) {
		if text[i] == '#' || strings.HasPrefix(text[i:], "//") || strings.HasPrefix(text[i:], "/*") {
			return text[:i], text[i:]
		}
	}
	return text, ""
}

// decode turns UTF-16 into UTF-8. The first release also read it without a byte order mark, where the first NUL shows the order.
func decode(data []byte) string {
	unmarked := encoding.Nop
	if zero := bytes.IndexByte(data, 0); zero == 0 || zero == 1 {
		unmarked = textunicode.UTF16(zero == 1, textunicode.IgnoreBOM)
	}
	text, _, _ := transform.Bytes(textunicode.BOMOverride(unmarked.NewDecoder()), data) // these replace what they cannot decode
	return string(text)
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
