// Wordcount prints the commonest words of some text files. The ranks share out the
// lines, each word's counts go to the one rank that owns the word, and a reduction
// merges the ranks' lists. So no rank holds all the words.
//
//	mpjrun -np 4 ./examples/wordcount -top 10 README.md docs/*.md
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/mpjgo/mpj/mpi"
)

func main() {
	top := flag.Int("top", 10, "how many words to print")
	flag.Parse()
	mpi.Main(func(world *mpi.Comm) error { return count(world, flag.Args(), *top) })
}

type entry struct {
	Word  string
	Count int
}

// A summary is what some ranks know of the words that they own.
type summary struct {
	Words, Distinct int
	Top             []entry
}

func count(world *mpi.Comm, files []string, top int) error {
	if len(files) == 0 || top < 0 {
		return errors.New("name at least one text file, and give -top 0 or more")
	}
	byOwner := make([]map[string]int, world.Size())
	for rank := range byOwner {
		byOwner[rank] = map[string]int{}
	}
	for _, name := range files {
		err := readWords(world, name, func(word string) {
			byOwner[crc32.ChecksumIEEE([]byte(word))%uint32(world.Size())][word]++
		})
		if err != nil {
			return err
		}
	}
	parts, err := mpi.AlltoallValue(world, byOwner)
	if err != nil {
		return err
	}

	all, err := mpi.ReduceValue(world, summarize(parts, top), func(acc, next summary) summary {
		return summary{acc.Words + next.Words, acc.Distinct + next.Distinct, commonest(append(acc.Top, next.Top...), top)}
	}, 0)
	if err != nil || world.Rank() != 0 {
		return err
	}
	report := fmt.Sprintf("%d words, %d distinct\n", all.Words, all.Distinct)
	for _, e := range all.Top {
		report += fmt.Sprintf("%8d %s\n", e.Count, e.Word)
	}
	_, err = fmt.Fprint(world.Stdout(), report)
	return err
}

// readWords calls found for each word, in lower case, on this rank's lines of a file.
func readWords(world *mpi.Comm, name string, found func(word string)) error {
	f, err := mpi.FileOpen(world, name, os.O_RDONLY)
	if err != nil {
		return err
	}
	for line, err := range f.Lines() {
		if err != nil {
			return err
		}
		for word := range strings.FieldsFuncSeq(string(line), separates) {
			found(strings.ToLower(word))
		}
	}
	return f.Close()
}

func separates(r rune) bool { return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) }

// summarize adds up what the ranks have counted of this rank's words.
func summarize(parts []map[string]int, top int) (s summary) {
	counts := map[string]int{}
	for _, part := range parts {
		for word, n := range part {
			counts[word] += n
		}
	}
	for word, n := range counts {
		s.Words, s.Top = s.Words+n, append(s.Top, entry{word, n})
	}
	return summary{s.Words, len(counts), commonest(s.Top, top)}
}

// commonest sorts entries, and returns the first top of them.
func commonest(entries []entry, top int) []entry {
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Word, b.Word)) })
	return entries[:min(top, len(entries))]
}
