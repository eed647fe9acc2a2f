package stall

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/mpjgo/mpj/internal/base/wait"
	"github.com/mpjgo/mpj/internal/observe/site"
	"github.com/mpjgo/mpj/xdev"
)

// These keep a report to a screen or two, whatever the size of the job.
const (
	shownGroups    = 24
	shownSpans     = 8
	shownCycle     = 10
	shownUnmatched = 8
)

// Describe says what the ranks in the snapshots are doing, in indented lines.
// It names ranks by their number in the job.
func Describe(snapshots map[int]*Snapshot) string {
	var ranks []Rank
	var unbuffered bool
	for _, s := range snapshots {
		ranks, unbuffered = append(ranks, s.Ranks...), s.Policy.Unbuffered
	}
	slices.SortFunc(ranks, func(a, b Rank) int { return cmp.Compare(a.Rank, b.Rank) })
	lines := slices.Concat(describeCycle(findCycle(ranks)), describeGroups(ranks), describeUnmatched(ranks), advise(ranks, unbuffered), describeNewcomers(ranks))
	return "  " + strings.Join(lines, "\n  ")
}

// Doing words what a rank does, as in "Recv from 3, tag 0". Of several waits it takes the first, and returns that too.
func (r *Rank) Doing() (text string, w Wait) {
	if len(r.Waits) > 0 {
		w = r.Waits[0]
	}
	placeless := w
	placeless.Place = ""
	line, _ := (&group{[]int{r.Rank}, []Wait{placeless}, r.Returned}).describe(0)
	_, text, _ = strings.Cut(line, ": ")
	return text, w
}

// describeNewcomers explains numbers that the program itself never sees.
func describeNewcomers(ranks []Rank) []string {
	var newcomers []int
	for _, r := range ranks {
		if r.Newcomer {
			newcomers = append(newcomers, r.Rank)
		}
	}
	if newcomers == nil {
		return nil
	}
	return []string{spans(newcomers) + " came by Grow or Spawn: such ranks are numbered after all earlier ones, and the world here is the one that the job began with"}
}

// findCycle returns ranks that each wait for the next, and the last for the first, or nil.
func findCycle(ranks []Rank) []int {
	awaits := map[int][]int{}
	for _, r := range ranks {
		for _, w := range r.Waits {
			for _, g := range w.Goals {
				awaits[r.Rank] = append(awaits[r.Rank], g.Peer)
			}
		}
	}
	// A search in depth, which uses each edge up.
	onPath := map[int]bool{}
	for _, r := range ranks {
		for path := []int{r.Rank}; len(path) > 0; {
			last := path[len(path)-1]
			next := awaits[last]
			if onPath[last] = len(next) > 0; len(next) == 0 {
				path = path[:len(path)-1]
			} else if awaits[last] = next[1:]; onPath[next[0]] {
				return path[slices.Index(path, next[0]):]
			} else {
				path = append(path, next[0])
			}
		}
	}
	return nil
}

func describeCycle(cycle []int) []string {
	if cycle == nil {
		return nil
	}
	var steps []string
	for _, rank := range cycle[:min(len(cycle), shownCycle)] {
		steps = append(steps, strconv.Itoa(rank))
	}
	if len(cycle) > shownCycle {
		steps = append(steps, fmt.Sprintf("(%d more)", len(cycle)-shownCycle))
	}
	return []string{fmt.Sprintf("cycle, each rank waiting for the next: %s -> %d", strings.Join(steps, " -> "), cycle[0])}
}

// A group is the ranks that wait alike, each with its Wait.
type group struct {
	ranks    []int
	waits    []Wait
	returned bool
}

// smallGroup is the most ranks that get a line each when their peers or tags follow no rule.
const smallGroup = 4

func describeGroups(ranks []Rank) (lines []string) {
	var groups []*group
	byShape := map[string]*group{}
	for _, r := range ranks {
		waits := r.Waits
		if len(waits) == 0 {
			waits = []Wait{{}}
		}
		for _, w := range waits {
			shape := fmt.Sprint(r.Returned, w.Call, w.State, w.Place, w.Callers, w.More)
			for _, g := range messages(w) {
				shape += fmt.Sprint(" ", g.Kind, g.Context == 0)
			}
			if byShape[shape] == nil {
				byShape[shape] = &group{returned: r.Returned}
				groups = append(groups, byShape[shape])
			}
			g := byShape[shape]
			g.ranks, g.waits = append(g.ranks, r.Rank), append(g.waits, w)
		}
	}
	for _, g := range groups[:min(len(groups), shownGroups)] {
		size := ranks[len(ranks)-1].Rank + 1 // the dead leave gaps
		line, regular := g.describe(size)
		if len(g.ranks) > smallGroup || regular && (len(g.ranks) > 2 || len(messages(g.waits[0])) == 0) {
			lines = append(lines, line)
			continue
		}
		for i := range g.ranks {
			line, _ = (&group{g.ranks[i : i+1], g.waits[i : i+1], g.returned}).describe(size)
			lines = append(lines, line)
		}
	}
	if len(groups) > shownGroups {
		lines = append(lines, fmt.Sprintf("and %d more groups of ranks", len(groups)-shownGroups))
	}
	return lines
}

// messages returns the goals that are the program's own sends and receives.
func messages(w Wait) []wait.Goal {
	return slices.DeleteFunc(slices.Clone(w.Goals), func(g wait.Goal) bool { return !pointToPoint(g.Context) })
}

// describe also reports whether its line tells every rank's peers and tags.
func (g *group) describe(size int) (line string, regular bool) {
	w := g.waits[0]
	line = spans(slices.Compact(slices.Clone(g.ranks))) + ": "
	switch {
	case g.returned && w.Call == "":
		return line + "returned", true
	case g.returned:
		line += "returned, leaving " + w.Call
	case w.Call != "":
		line += w.Call
	default:
		line += "outside MPI (" + cmp.Or(w.State, "starting or ending") + ")"
	}
	regular = true
	goals := make([][]wait.Goal, len(g.waits))
	for i, w := range g.waits {
		goals[i] = messages(w)
	}
	for i, goal := range goals[0] {
		peer, peerOK := g.rule(size, func(member int) int { return goals[member][i].Peer })
		tag, tagOK := g.rule(0, func(member int) int { return goals[member][i].Tag })
		line += fmt.Sprintf("%s %s, tag %s", preposition(w.Call, goal.Kind, i == 0), peer, tag)
		if regular = regular && peerOK && tagOK; goal.Context != 0 {
			line += " (not on the world)"
		}
	}
	if w.More > 0 && len(goals[0]) > 0 {
		line += fmt.Sprintf(" and %d more", w.More)
	}
	if w.Place != "" {
		line += " at " + site.Chain(w.Place, w.Callers)
	}
	return line, regular
}

// preposition words a goal as "Recv from" or as "Wait for a message from".
func preposition(call string, kind wait.GoalKind, first bool) string {
	direction, noun := " from", " a message"
	if kind == wait.Sending {
		direction, noun = " to", " a send"
	}
	switch call = strings.ToLower(call); {
	case !first && isSendrecv(call):
		return " and" + direction
	case !first:
		return " and" + noun + direction
	case strings.Contains(call, "send") || strings.Contains(call, "recv") || strings.Contains(call, "probe") || call == "give":
		return direction
	}
	return " for" + noun + direction
}

func isSendrecv(call string) bool { return strings.Contains(strings.ToLower(call), "sendrecv") }

// rule words a number that each member has: a constant, or its rank and a
// constant, modulo size if that is not 0. Failing that, it gives examples.
func (g *group) rule(size int, of func(member int) int) (text string, ok bool) {
	offset := func(member int) int {
		d := of(member) - g.ranks[member]
		if size > 0 && of(member) >= 0 {
			d = (d+size+size/2)%size - size/2
		}
		return d
	}
	constant, shifted := true, true
	for i := range g.ranks {
		constant, shifted = constant && of(i) == of(0), shifted && offset(i) == offset(0)
	}
	switch last := len(g.ranks) - 1; {
	case constant:
		return number(of(0)), true
	case shifted:
		return strings.TrimSuffix(fmt.Sprintf("rank%+d", offset(0)), "+0"), true
	default:
		return fmt.Sprintf("various (%s for rank %d, %s for rank %d)", number(of(0)), g.ranks[0], number(of(last)), g.ranks[last]), false
	}
}

func number(n int) string {
	switch n {
	case xdev.AnySource:
		return "AnySource"
	case xdev.AnyTag:
		return "AnyTag"
	}
	return strconv.Itoa(n)
}

// spans words a rising list of ranks, as in "ranks 0-3, 7".
func spans(ranks []int) string {
	if len(ranks) == 1 {
		return "rank " + strconv.Itoa(ranks[0])
	}
	var parts []string
	for len(ranks) > 0 && len(parts) < shownSpans {
		n := 1
		for n < len(ranks) && ranks[n] == ranks[0]+n {
			n++
		}
		part := strconv.Itoa(ranks[0])
		if n > 1 {
			part += "-" + strconv.Itoa(ranks[n-1])
		}
		parts, ranks = append(parts, part), ranks[n:]
	}
	text := "ranks " + strings.Join(parts, ", ")
	if len(ranks) > 0 {
		text += fmt.Sprintf(" and %d more", len(ranks))
	}
	return text
}

var misses = map[Miss]string{otherTag: ": only the tag differs", otherComm: ": only the communicator differs", otherSource: ": only the source differs"}

// describeUnmatched lists unmatched messages, those that nearly fit first.
func describeUnmatched(ranks []Rank) (lines []string) {
	count := 0
	for miss := range unrelated + 1 {
		for _, r := range ranks {
			for _, s := range r.Unmatched {
				if s.Miss != miss {
					continue
				}
				if count++; count > shownUnmatched {
					return append(lines, "and more unmatched messages")
				}
				source := strconv.Itoa(s.Source)
				if !s.World {
					source += " of another communicator than the world"
				}
				lines = append(lines, fmt.Sprintf("unmatched at rank %d: %s from %s, tag %d%s", r.Rank, s.Content, source, s.Tag, misses[miss]))
			}
		}
	}
	return lines
}

// advise names the usual causes that the waits show, each once.
func advise(ranks []Rank, unbuffered bool) (lines []string) {
	returned := map[int]bool{}
	for _, r := range ranks {
		returned[r.Rank] = r.Returned
	}
	var lost, absent, buffered string
	for _, r := range slices.Backward(ranks) {
		for _, w := range r.Waits {
			for _, g := range w.Goals {
				switch sends := g.Kind == wait.Sending && pointToPoint(g.Context); {
				case sends && returned[g.Peer]:
					lost = fmt.Sprintf("the message from rank %d is never received: rank %d has returned", r.Rank, g.Peer)
				case returned[g.Peer]:
					absent = fmt.Sprintf("rank %d waits for rank %d, which has returned", r.Rank, g.Peer)
				case sends && unbuffered && !isSendrecv(w.Call):
					buffered = "-check buffers no send: a program that hangs only then relies on buffering; receive first, or use Sendrecv or Isend"
				}
			}
		}
	}
	return slices.DeleteFunc([]string{lost, absent, buffered}, func(line string) bool { return line == "" })
}
