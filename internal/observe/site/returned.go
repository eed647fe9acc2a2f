package site

import (
	"runtime"
	"slices"
	"strings"
)

// public are the packages whose calls return errors to a program.
var public = []string{"mpi", "shmem", "mpjbuf", "pool", "npy", "checkpoint"}

// Stack returns the whole stack of its caller's caller, innermost first.
func Stack() []Frame {
	for pcs := make([]uintptr, 64); ; pcs = make([]uintptr, 2*len(pcs)) {
		if n := runtime.Callers(3, pcs); n < len(pcs) {
			return framesAt(pcs[:n])
		}
	}
}

// ReturnsToProgram reports whether the program itself called the innermost public package
// on a stack. If it did not, another part of MPJ Go did, and that part gets the call's result.
func ReturnsToProgram(stack []Frame) bool {
	var innermost, outermost string
	for _, f := range stack {
		if f.Library() {
			outermost = top(strings.TrimPrefix(f.Place, folder()))
			if innermost == "" && slices.Contains(public, outermost) {
				innermost = outermost
			}
		} else if !f.Standard() {
			break
		}
	}
	return innermost != "" && innermost == outermost
}
