package datatype

import (
	"slices"
	"testing"
)

func TestRuns(t *testing.T) {
	one, _ := Of[int16]()
	indexed, _ := Indexed([]int{2, 1}, []int{4, 1}, one)
	nested, _ := Vector(2, 1, 3, indexed)
	for _, c := range []struct {
		layout *Layout
		count  int
		want   []int
	}{
		{one, 0, nil}, {one, 5, []int{0, 10}}, {indexed, 2, []int{8, 4, 2, 2, 18, 4, 12, 2}}, {nested, 1, []int{8, 4, 2, 2, 38, 4, 32, 2}},
	} {
		var got []int
		for offset, size := range c.layout.Runs(c.count) {
			got = append(got, offset, size)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("got %v, want %v", got, c.want)
		}
	}
}
