//go:build unix

package test

import (
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func pages() []string {
	return slices.DeleteFunc(slices.Clone(files()), func(path string) bool { return !strings.HasSuffix(path, ".md") })
}

// A block is a fenced or indented piece of a page.
type block struct {
	language string // empty if it is indented
	text     string
	output   string // a block of language "text" that comes next after one of Go
}

var (
	blockPattern = regexp.MustCompile("(?m)^ *```(\\w*)\n((?s:.*?))^ *```$|^\n((?:    .*\n)+)")
	indent       = regexp.MustCompile(`(?m)^    `)
)

func blocksOf(page string) (blocks []block) {
	for _, m := range blockPattern.FindAllStringSubmatch(read(page), -1) {
		b := block{language: m[1], text: m[2] + indent.ReplaceAllString(m[3], "")}
		if n := len(blocks); b.language == "text" && n > 0 && blocks[n-1].language == "go" && blocks[n-1].output == "" {
			blocks[n-1].output = b.text
		} else {
			blocks = append(blocks, b)
		}
	}
	return blocks
}

func (b block) isProgram() bool { return strings.HasPrefix(b.text, "package main\n") && b.output != "" }

func readmeProgram() block {
	blocks := blocksOf("README.md")
	return blocks[slices.IndexFunc(blocks, block.isProgram)]
}

func prose(page string) string { return blockPattern.ReplaceAllString(read(page), "") }

// anchors returns the names by which links reach a page's headings.
func anchors(page string) (names []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, m := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(prose(page), -1) {
		names = append(names, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(m[1]), ""), " ", "-"))
	}
	return names
}

func TestLinksResolve(t *testing.T) {
	code, link := regexp.MustCompile("`[^`]*`"), regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	inReadme := map[string]bool{"README.md": true}
	for _, page := range pages() {
		for _, m := range link.FindAllStringSubmatch(code.ReplaceAllString(prose(page), ""), -1) {
			target := page
			if m[1] != "" {
				target = path.Join(path.Dir(page), m[1])
			}
			inReadme[target] = inReadme[target] || page == "README.md"
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s links to %s, which is missing", page, target)
			} else if m[2] != "" && !slices.Contains(anchors(target), m[2]) {
				t.Errorf("%s links to #%s, and %s has only %q", page, m[2], target, anchors(target))
			}
		}
	}
	for _, page := range pages() {
		if !inReadme[page] {
			t.Errorf("README.md does not link to %s", page)
		}
	}
}

func TestTroubleshootingQuotesRealMessages(t *testing.T) {
	var code strings.Builder
	for _, path := range sources() {
		code.WriteString(read(path))
	}
	rows := regexp.MustCompile("(?m)^\\| `([^`]*)` \\|").FindAllStringSubmatch(read("docs/troubleshooting.md"), -1)
	if len(rows) == 0 {
		t.Fatal("the page has no messages")
	}
	for _, row := range rows {
		// The message must lie within one string literal.
		pattern := strings.ReplaceAll(regexp.QuoteMeta(row[1]), "…", `[^"\n]*`)
		if !regexp.MustCompile(pattern).MatchString(code.String()) {
			t.Errorf("nothing prints %q", row[1])
		}
	}
}

// The manual is the README and docs. Words are counted as wc -w counts them.
func TestManualStaysShort(t *testing.T) {
	const limit = 27000
	words := 0
	for _, page := range pages() {
		if page == "README.md" || strings.HasPrefix(page, "docs/") {
			words += len(strings.Fields(read(page)))
		}
	}
	if words > limit {
		t.Errorf("the manual has %d words, and may have %d", words, limit)
	}
}
