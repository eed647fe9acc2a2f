package npy

import (
	"regexp"
	"strconv"
	"strings"
)

// This file is the part of Python's syntax that a header uses.

// A literal is a Python value.
type literal struct {
	kind  byte      // a string's ', a word's w, or the bracket that opens a tuple, a list or a dict
	text  string    // of a string or a word, such as True or 12
	items []literal // a dict's keys and values take turns
}

// maxDepth bounds the nesting of brackets, and so the recursion over records. Python's own parser stops at 200.
const maxDepth = 200

var word = regexp.MustCompile(`^\w+`)

func skipSpace(text string) string { return strings.TrimLeft(text, " \t\r\n\f") }

// parseLiteral reads the value at the start of text, which is inside depth brackets.
func parseLiteral(text string, depth int) (v literal, rest string, ok bool) {
	text = skipSpace(text)
	if strings.HasPrefix(text, "u'") { // as Python 2 wrote
		text = text[1:]
	}
	switch {
	case text == "" || depth > maxDepth:
		return v, "", false
	case text[0] == '\'' || text[0] == '"':
		return parseString(text[1:], text[0])
	case text[0] == '(':
		return parseItems(text, ")", depth)
	case text[0] == '[':
		return parseItems(text, "]", depth)
	case text[0] == '{':
		return parseItems(text, "}", depth)
	}
	v = literal{kind: 'w', text: word.FindString(text)}
	return v, text[len(v.text):], v.text != ""
}

func parseString(text string, mark byte) (v literal, rest string, ok bool) {
	var runes []rune
	for text != "" && text[0] != mark {
		r, _, tail, err := strconv.UnquoteChar(text, mark)
		if err != nil {
			return v, "", false
		}
		runes, text = append(runes, r), tail
	}
	rest, ok = strings.CutPrefix(text, string(mark))
	return literal{kind: '\'', text: string(runes)}, rest, ok
}

func parseItems(text, closing string, depth int) (v literal, rest string, ok bool) {
	v.kind, rest = text[0], text[1:]
	for more := true; ; {
		if rest, ok = strings.CutPrefix(skipSpace(rest), closing); ok || !more {
			return v, rest, ok && (v.kind != '{' || len(v.items)%2 == 0)
		}
		var item literal
		if item, rest, ok = parseLiteral(rest, depth+1); !ok {
			return v, "", false
		}
		separator := ","
		if v.items = append(v.items, item); v.kind == '{' && len(v.items)%2 == 1 {
			separator = ":"
		}
		rest, more = strings.CutPrefix(skipSpace(rest), separator)
	}
}

// shape returns a tuple's integers. Python 2 wrote an L after a long one.
func (v literal) shape() (shape []int, ok bool) {
	shape = make([]int, len(v.items))
	for i, item := range v.items {
		n, err := strconv.Atoi(strings.TrimSuffix(item.text, "L"))
		if shape[i] = n; err != nil || item.kind != 'w' {
			return nil, false
		}
	}
	return shape, v.kind == '('
}

// quote writes a string as Python does, but in ASCII.
func quote(text string) string {
	text = strconv.QuoteToASCII(text)
	return "'" + strings.ReplaceAll(strings.ReplaceAll(text[1:len(text)-1], `\"`, `"`), `'`, `\'`) + "'"
}
