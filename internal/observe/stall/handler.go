package stall

import (
	"runtime/pprof"
	"slices"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/observe/site"
)

// A server is never still: it accepts, reads and serves other requests. A job that runs
// for one request is judged without all that, if nothing of its own can be waiting for it.

// label is the key of the pprof label that marks the goroutines of a Monitor's ranks.
const label = "mpj.monitor"

// Labels returns the keys and values of the pprof labels that the ranks must have, and hand down to their goroutines.
func (m *Monitor) Labels() []string {
	if !m.policy.Fatal {
		return nil
	}
	return []string{label, strconv.FormatUint(m.id, 10)}
}

// handler returns the nearest of g and its ancestors that is in an HTTP handler, or nil.
func (g *goroutine) handler() *goroutine {
	for g != nil && !g.handles {
		g = g.parent
	}
	return g
}

// waitsOutside reports whether g runs the program's code, and is not parked.
func (g *goroutine) waitsOutside() bool { return g.place != "" && g.sleeper == "" }

// withoutServer returns the goroutines that may wake the job. If a handler has started the job, and all
// that it and the ranks have started waits in MPI, those are only the ranks' own and those in our code.
func (s *survey) withoutServer(all []*goroutine, ancestors map[*goroutine]bool) []*goroutine {
	var handler *goroutine
	for _, body := range s.bodies {
		handler = body.parent.handler()
	}
	// Once this process's ranks have all returned, nothing shows which handler started them.
	over := len(s.bodies) == 0 && slices.ContainsFunc(all, func(g *goroutine) bool { return g.handles })
	if handler == nil && !over || !s.policy.Fatal {
		return all
	}
	var own []*goroutine
	for _, g := range all {
		root := g.origin()
		ofRank := root != nil && root.monitor == s.id
		if ofRank || g.library {
			own = append(own, g)
		}
		switch {
		case ofRank && g.waitsOutside():
			return all
		case over, g.handler() != handler, root != nil && root.monitor != 0 && !ancestors[root]:
		case ancestors[g] && g.activity != blocked, !ancestors[g] && g.waitsOutside():
			return all
		}
	}
	if s.labelledWaitsOutside() {
		return all
	}
	return own
}

// labelledWaitsOutside is waitsOutside for all that descend from the ranks. A dump cannot trace
// one whose parent has ended, but a profile shows its labels. It also reports one that accepts connections.
func (m *Monitor) labelledWaitsOutside() bool {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1) // a Builder does not fail
	mark := strconv.Quote(label) + ":" + strconv.Quote(m.Labels()[1])
	for record := range strings.SplitSeq(profile.String(), "\n\n") {
		if !strings.Contains(record, mark) {
			continue
		}
		var stack []site.Frame
		for line := range strings.SplitSeq(record, "\n") {
			// A frame is "#", its address, function+offset and place, with tabs between.
			if f := strings.FieldsFunc(line, func(r rune) bool { return r == '\t' }); len(f) == 4 {
				function, _, _ := strings.Cut(f[2], "+0x")
				stack = append(stack, site.Frame{Function: function, Place: f[3]})
			}
		}
		parked := slices.ContainsFunc(stack, func(f site.Frame) bool { return f.Function == wait.BlockFrame })
		if place, _ := site.Find(stack); place != "" && !parked || slices.ContainsFunc(stack, accepts) {
			return true
		}
	}
	return false
}
