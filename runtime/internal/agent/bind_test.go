package agent

import (
	"fmt"
	"testing"
)

func TestDeal(t *testing.T) {
	cores := [][]int{{0, 4}, {1, 5}, {2, 6}, {3, 7}}
	for _, c := range []struct {
		starts []int
		usable int
		want   string // for each process: its CPUs, the ranks that share them, and their number
	}{
		{[]int{0, 8}, 8, "[{[0 4 1 5 2 6 3 7] 8 8}]"},
		{[]int{10, 12, 14}, 8, "[{[0 4 1 5] 2 4} {[2 6 3 7] 2 4}]"},
		{[]int{0, 3, 4}, 8, "[{[0 4 1 5 2 6] 3 6} {[3 7] 1 2}]"},
		{[]int{0, 50, 51, 52}, 8, "[{[0 4 1 5] 50 4} {[2 6] 1 2} {[3 7] 1 2}]"},
		{[]int{0, 1, 2, 3, 4, 5}, 8, "[{[0 4] 2 2} {[0 4] 2 2} {[1 5] 1 2} {[2 6] 1 2} {[3 7] 1 2}]"},
		{[]int{0, 2, 4}, 3, "[{[0 4 1 5] 4 3} {[2 6 3 7] 4 3}]"}, // the quota is what is scarce
	} {
		if got := fmt.Sprint(divideUnits(cores, c.starts, c.usable)); got != c.want {
			t.Errorf("%v on %d CPUs: %s, want %s", c.starts, c.usable, got, c.want)
		}
	}
}
