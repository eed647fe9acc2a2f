package hybdev_test

import (
	"testing"

	"github.com/mpjgo/mpj/hybdev"
	"github.com/mpjgo/mpj/niodev"
	"github.com/mpjgo/mpj/xdev/devtest"
)

func TestConformance(t *testing.T) {
	uneven := map[int][]int{1: {0, 1}, 2: {0, 1, 2}, 4: {0, 2, 4}, 7: {0, 1, 5, 7}}
	devtest.Run(t, devtest.InProcess(hybdev.Over(niodev.Open), func(ranks int) []int { return uneven[ranks] }))
}
