// Package site finds the place in a user's program that a stack leads to.
package site

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// Module begins the name of every function of MPJ Go.
const Module = "github.com/mpjgo/mpj/"

// A Frame is one call on a stack.
type Frame struct {
	Function string // with its package's path
	Place    string // file:line
}

// library are the module's folders that programs link, beside the devices'. A program may lie in any other.
var library = []string{"mpi", "pool", "npy", "checkpoint", "shmem", "internal", "runtime", "mpjbuf"}

// standard are the standard packages that goroutines block in, or that call back.
var standard = []string{"runtime", "internal", "sync", "time", "context", "syscall", "os", "io", "bufio", "bytes", "fmt", "net", "crypto", "reflect", "iter", "slices", "maps", "sort"}

// top returns the first element of a path.
func top(function string) string {
	if end := strings.IndexAny(function, "./"); end >= 0 {
		return function[:end]
	}
	return function
}

// folder is the module's, as stacks give it.
var folder = sync.OnceValue(func() string {
	_, file, _, _ := runtime.Caller(0)
	return strings.TrimSuffix(file, "internal/observe/site/site.go")
})

// Library reports whether f is MPJ Go's own code. It goes by the file, since a
// closure takes the name of the function that its maker is inlined into.
func (f Frame) Library() bool {
	rest, ours := strings.CutPrefix(f.Place, folder())
	return ours && (slices.Contains(library, top(rest)) || strings.HasSuffix(top(rest), "dev")) && !strings.Contains(rest, "_test.go:") && !strings.Contains(rest, "/testdata/")
}

// InDevice reports whether f is in a device between processes. A device's folder has a name that ends in "dev".
func (f Frame) InDevice() bool {
	rest, ours := strings.CutPrefix(f.Function, Module)
	return ours && strings.HasSuffix(top(rest), "dev") && top(rest) != "xdev" && top(rest) != "smpdev"
}

// Standard reports whether f is in the plumbing of Go's standard library, or makes a system call.
func (f Frame) Standard() bool {
	host, _, hasPath := strings.Cut(f.Function, "/")
	return slices.Contains(standard, top(f.Function)) && (!hasPath || !strings.Contains(host, ".")) || strings.HasPrefix(f.Function, "golang.org/x/sys/")
}

// Find takes a stack, innermost first. It returns where the program is, and the
// name of the function of MPJ Go that it has called there. Either may be empty.
func Find(stack []Frame) (place, call string) {
	for _, f := range stack {
		switch {
		case f.Library():
			call = f.Function
		case !f.Standard():
			call = strings.ReplaceAll(call, "[...]", "")
			return f.Place, call[strings.LastIndexByte(call, '.')+1:]
		}
	}
	return "", ""
}

// maxCallers is how many calls above the program's innermost are named.
const maxCallers = 4

// Callers takes a stack, innermost first. It returns the places of the program's
// calls that led to the place that Find returns, the nearest first. It stops where
// MPJ Go called the program, as it does a rank's body.
func Callers(stack []Frame) (places []string) {
	inProgram := false
	for _, f := range stack {
		switch {
		case inProgram && (f.Library() || top(f.Function) == "testing" || len(places) == maxCallers):
			return places
		case f.Library() || f.Standard():
		case inProgram:
			places = append(places, f.Place)
		default:
			inProgram = true
		}
	}
	return places
}

// Chain words a place and its callers, as in "halo.go:7, called from main.go:20".
func Chain(place string, callers []string) string {
	if len(callers) == 0 {
		return place
	}
	return place + ", called from " + strings.Join(callers, ", from ")
}

// A Trace is a stack that is cheap to take, and is resolved only if need be.
type Trace [20]uintptr

// Take records the caller's stack.
func (t *Trace) Take() { runtime.Callers(2, t[:]) }

// Find is the function Find for t.
func (t *Trace) Find() (place, call string) { return Find(t.frames()) }

// Callers is the function Callers for t.
func (t *Trace) Callers() []string { return Callers(t.frames()) }

func (t *Trace) frames() []Frame {
	pcs := t[:]
	if end := slices.Index(pcs, 0); end >= 0 {
		pcs = pcs[:end]
	}
	return framesAt(pcs)
}

func framesAt(pcs []uintptr) (stack []Frame) {
	for frames, more := runtime.CallersFrames(pcs), len(pcs) > 0; more; {
		var f runtime.Frame
		f, more = frames.Next()
		stack = append(stack, Frame{f.Function, f.File + ":" + strconv.Itoa(f.Line)})
	}
	return stack
}
