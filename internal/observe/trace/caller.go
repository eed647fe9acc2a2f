package trace

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/mpjgo/mpj/internal/observe/site"
)

// maxDepth is how far up a stack the program's own code is looked for.
const maxDepth = 32

// engines begin the names of the functions behind windows and files.
var engines = []string{"internal/semantics/rma.", "internal/semantics/fileio.", "internal/semantics/core.(*Comm).OpenWin"}

// A frame is what the recorder needs to know of one return address.
type frame struct {
	place  string // file:line if it is the program's, and otherwise empty
	engine bool   // it is in the code behind windows and files
}

// frames caches a frame for each return address, since resolving one costs more than a call.
var frames sync.Map

func frameAt(pc uintptr) frame {
	if known, ok := frames.Load(pc); ok {
		return known.(frame)
	}
	found, _ := runtime.CallersFrames([]uintptr{pc}).Next()
	var f frame
	switch at := (site.Frame{Function: found.Function, Place: found.File + ":" + strconv.Itoa(found.Line)}); {
	case at.Library():
		f.engine = slices.ContainsFunc(engines, func(prefix string) bool { return strings.HasPrefix(at.Function, site.Module+prefix) })
	case !at.Standard():
		f.place = at.Place
	}
	frames.Store(pc, f)
	return f
}

// caller returns the file and line of the program's call that led here, which a goroutine
// of the library's own lacks. inner says that this is a step of a call on a window or a file.
func caller() (place string, inner bool) {
	var stack [maxDepth]uintptr
	for _, pc := range stack[:runtime.Callers(3, stack[:])] {
		f := frameAt(pc)
		if f.place != "" {
			return f.place, inner
		}
		inner = inner || f.engine
	}
	return "", inner
}
