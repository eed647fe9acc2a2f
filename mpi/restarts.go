package mpi

import (
	"os"
	"strconv"
)

// Restarts returns how often mpjrun's -restarts has started this job again: 0 the first
// time, and the same at every rank. It reads MPJ_RESTARTS, so it may be called before
// [Main], and a script that repeats another launcher can set it.
func Restarts() int {
	n, err := strconv.Atoi(os.Getenv("MPJ_RESTARTS"))
	if err != nil {
		return 0
	}
	return max(n, 0)
}
