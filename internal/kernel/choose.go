//go:build !race

package kernel

// The race detector cannot see what assembly reads and writes, so a build
// with it keeps the portable kernels.
func init() {
	for _, set := range instructionSets {
		if set.present {
			best = set.table()
			return
		}
	}
}
