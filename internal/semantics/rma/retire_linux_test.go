package rma

import (
	"os"
	"testing"
)

func TestRetiredNeighboursBecomeOneRange(t *testing.T) {
	page := os.Getpagesize()
	all, err := mapZeros(7*page, true)
	if err != nil {
		t.Fatal(err)
	}
	for i := range 7 {
		all[i*page] = 1
	}
	for _, i := range []int{2, 1, 5, 3, 4} {
		retire(all[i*page : (i+1)*page : (i+1)*page])
	}
	start, end := bounds(all[page : 6*page])
	retired.Lock()
	defer retired.Unlock()
	if len(retired.byStart[start]) != 5*page || len(retired.byEnd[end]) != 5*page || len(retired.byStart) != len(retired.byEnd) {
		t.Errorf("the first range has %d bytes, want %d", len(retired.byStart[start]), 5*page)
	}
	for i, want := range []byte{1, 0, 0, 0, 0, 0, 1} {
		if all[i*page] != want {
			t.Errorf("page %d holds %d, want %d", i, all[i*page], want)
		}
	}
}
