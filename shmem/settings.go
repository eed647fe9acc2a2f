package shmem

import (
	"fmt"
	"io"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/internal/semantics/rma"
)

// maxHeap is more than any system maps, and leaves room to add sizes.
const maxHeap = math.MaxInt / 4

type settings struct {
	heap           int
	debug, connect bool
}

func readSettings() (s settings, err error) {
	s.heap, s.debug = rma.DefaultHeap, os.Getenv("SHMEM_DEBUG") != ""
	if text := os.Getenv("SHMEM_SYMMETRIC_SIZE"); text != "" {
		if s.heap, err = parseSize(text); err != nil {
			return s, err
		}
	}
	if s.connect, err = rma.Preconnect(); err != nil {
		return s, fmt.Errorf("%w: %w", ErrArg, err)
	}
	return s, nil
}

var sizeSyntax = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)\s*(?:([KMGT])I?)?B?$`)

// parseSize reads a size as OpenSHMEM writes it, and rounds it up to whole bytes.
func parseSize(text string) (int, error) {
	parts := sizeSyntax.FindStringSubmatch(strings.ToUpper(strings.TrimSpace(text)))
	if parts == nil {
		return 0, fmt.Errorf("%w: SHMEM_SYMMETRIC_SIZE is %.40q; give a number of bytes, such as 65536, 3.5M or 2G", ErrArg, text)
	}
	size, err := strconv.ParseFloat(parts[1], 64)
	if parts[2] != "" {
		size = math.Ldexp(size, 10*(1+strings.Index("KMGT", parts[2])))
	}
	if err != nil || size >= maxHeap {
		return 0, fmt.Errorf("%w: SHMEM_SYMMETRIC_SIZE is %.40q, more than can be addressed", ErrNoMem, text)
	}
	return int(math.Ceil(size)), nil
}

// announce prints what SHMEM_VERSION and SHMEM_INFO ask for.
func (s settings) announce(w io.Writer) {
	if os.Getenv("SHMEM_VERSION") != "" {
		fmt.Fprintln(w, "shmem: MPJ Go, with the model of OpenSHMEM 1.5")
	}
	if os.Getenv("SHMEM_INFO") != "" {
		fmt.Fprintf(w, `shmem: SHMEM_SYMMETRIC_SIZE  bytes in each PE's heap, with K, M, G or T (now %d)
shmem: SHMEM_DEBUG           if set, log the heap's use (now %t)
shmem: SHMEM_VERSION         if set, print the version
shmem: SHMEM_INFO            if set, print this
shmem: MPJ_PRECONNECT        if 1, open all connections at the start (now %t)
`, s.heap, s.debug, s.connect)
	}
}
