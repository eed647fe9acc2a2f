//go:build !race

package raw

import (
	"math"
	"testing"
)

// Each processor runs just one of the two ways by itself.
func TestBothWaysOfCopying(t *testing.T) {
	defer func(own int) { stringsFrom = own }(stringsFrom)
	for _, stringsFrom = range []int{vectorsFrom, math.MaxInt} {
		checkCopies(t, CopyAcross)
		checkCopies(t, Stream)
	}
}
