package stall

import (
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/observe/site"
)

// A goroutine is what a dump of all stacks says of one.
type goroutine struct {
	parent   *goroutine // nil if that has ended
	parentID string
	state    string // as Go words it, such as "chan receive"
	activity activity
	place    string   // in the program; empty if it runs only our code
	callers  []string // the places in the program that led there
	call     string   // the function of ours that it has called there
	sleeper  string   // its key in wait.Waiter.Parked, if it is parked
	monitor  uint64   // the one that knows it as a rank's own goroutine, or 0
	rank     int
	test     bool // it runs a test function
	handles  bool // it runs an HTTP handler
	library  bool // some of its stack is our code

	resolved bool
	root     *goroutine // see origin
}

// An activity is what a goroutine may mean for a job that stands still.
type activity uint8

const (
	blocked activity = iota // only another goroutine, or a timer that we cannot see, wakes it
	asleep                  // it wakes by itself, or when a client connects
	working
)

// asRank marks its goroutine's stack with the monitor and the rank. That costs
// a rank nothing, where finding its goroutine's id would slow the start of a job.
//
//go:noinline
func asRank(monitor uint64, rank int, body func()) {
	body()
	use(monitor, rank) // a trace shows only live arguments faithfully
}

//go:noinline
func use(uint64, int) {}

const rankFrame = site.Module + "internal/observe/stall.asRank"

// A dump is every goroutine of the program at one instant.
type dump struct {
	goroutines []*goroutine
	began      time.Time
	cost       time.Duration
}

var latest struct {
	sync.Mutex // guards dump, and is held while one is taken
	dump       *dump
}

// takeDump returns a dump that began after since. The parts of a job that
// run in one program share it, since it stops the world.
func takeDump(since time.Time) *dump {
	latest.Lock()
	defer latest.Unlock()
	if c := latest.dump; c != nil && c.began.After(since) {
		return c
	}
	c := &dump{began: time.Now()}
	const perGoroutine = 4 << 10
	for size := (runtime.NumGoroutine() + 16) * perGoroutine; c.goroutines == nil; size *= 4 {
		text := make([]byte, size)
		if n := runtime.Stack(text, true); n < size {
			c.goroutines = parseDump(string(text[:n]))
		}
	}
	c.cost = time.Since(c.began)
	latest.dump = c
	return c
}

// parseDump reads the output of runtime.Stack, and keeps no part of it.
func parseDump(dump string) []*goroutine {
	all, byID := []*goroutine{}, map[string]*goroutine{}
	for text := range strings.SplitSeq(dump, "\n\n") {
		header, body, _ := strings.Cut(text, "\n")
		if words := strings.Fields(header); len(words) > 2 && words[0] == "goroutine" {
			g := parseGoroutine(header, body)
			all, byID[words[1]] = append(all, g), g
		}
	}
	for _, g := range all {
		g.parent, g.parentID = byID[g.parentID], ""
	}
	for _, g := range all {
		g.origin()
	}
	return all
}

func parseGoroutine(header, body string) *goroutine {
	g := new(goroutine)
	_, state, _ := strings.Cut(header, "[")
	if end := strings.IndexAny(state, ",]("); end >= 0 {
		state, _, _ = strings.Cut(state[:end], " labels:")
	}
	var stack []site.Frame
	for line := range strings.SplitSeq(body, "\n") {
		if creator, ok := strings.CutPrefix(line, "created by "); ok {
			_, g.parentID, _ = strings.Cut(creator, " in goroutine ")
			break
		}
		if place, ok := strings.CutPrefix(line, "\t"); ok && len(stack) > 0 {
			stack[len(stack)-1].Place, _, _ = strings.Cut(place, " +0x")
		} else if open := strings.LastIndexByte(line, '('); open > 0 {
			stack = append(stack, site.Frame{Function: line[:open]})
			g.noteFrame(line[:open], strings.TrimSuffix(line[open+1:], ")"))
		}
	}
	place, call := site.Find(stack)
	g.state, g.place, g.call = strings.Clone(strings.TrimSpace(state)), strings.Clone(place), strings.Clone(call)
	for _, caller := range site.Callers(stack) {
		g.callers = append(g.callers, strings.Clone(caller))
	}
	g.library = slices.ContainsFunc(stack, site.Frame.Library)
	g.activity = activityOf(g.state, stack)
	return g
}

func (g *goroutine) noteFrame(function, arguments string) {
	first, rest, _ := strings.Cut(strings.ReplaceAll(arguments, "?", ""), ", ")
	switch function {
	case wait.BlockFrame:
		g.sleeper = strings.Clone(first)
	case rankFrame:
		second, _, _ := strings.Cut(rest, ", ")
		rank, _ := strconv.ParseInt(second, 0, 32) // if it cannot be read, neither can the monitor
		g.monitor, _ = strconv.ParseUint(first, 0, 64)
		g.rank = int(rank)
	case "testing.tRunner":
		g.test = true
	default:
		g.handles = g.handles || strings.HasSuffix(function, ".ServeHTTP")
	}
}

// background begins the names of the functions whose goroutines never wake a rank by themselves.
// Nor do the devices': what those are doing shows in the count of frames.
var background = []string{
	"os/signal.", site.Module + "runtime/", site.Module + "internal/observe/stall.", site.Module + "internal/transport/wire.",
	site.Module + "internal/transport/shm.", site.Module + "internal/transport/secure.",
}

func activityOf(state string, stack []site.Frame) activity {
	serves := false
	for _, f := range stack {
		if f.Function == rankFrame || !f.Library() && !f.Standard() {
			serves = false
			break
		}
		serves = serves || f.InDevice() || slices.ContainsFunc(background, func(s string) bool { return strings.HasPrefix(f.Function, s) })
	}
	switch {
	case serves, strings.HasPrefix(state, "chan "), strings.HasPrefix(state, "sync"),
		slices.Contains([]string{"select", "semacquire", "coroutine", "finalizer wait", "cleanup wait"}, state):
		return blocked
	case state == "sleep" || slices.ContainsFunc(stack, accepts):
		return asleep
	}
	return working
}

func accepts(f site.Frame) bool { return f.Function == "internal/poll.(*FD).Accept" }

// origin returns the nearest of g and its ancestors that is a rank or a test. It
// returns nil if there is none, or if the line is broken by one that has ended.
func (g *goroutine) origin() *goroutine {
	if !g.resolved {
		if g.resolved = true; g.monitor != 0 || g.test {
			g.root = g
		} else if g.parent != nil {
			g.root = g.parent.origin()
		}
	}
	return g.root
}
