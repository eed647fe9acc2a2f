package main

import (
	"fmt"
	"math"
)

// The cluster that the model predicts for. Loopback has no wire, so the second
// prediction adds one with assumed figures.
const (
	modelNodes  = 1000
	wireLatency = 5.0          // µs
	wirePerByte = 8 / 25_000.0 // µs at 25 Gbit/s
)

// A link takes alpha + beta*n microseconds to pass n bytes.
type link struct{ alpha, beta float64 }

type point struct{ bytes, us float64 }

func (l link) time(bytes float64) float64 { return l.alpha + l.beta*bytes }

// fit returns the link with the least squared relative error, so that small
// messages count as much as large ones, and its worst relative error.
func fit(points []point) (l link, worst float64) {
	var w, x, y, xx, xy float64
	for _, p := range points {
		k := 1 / (p.us * p.us)
		w, x, y, xx, xy = w+k, x+k*p.bytes, y+k*p.us, xx+k*p.bytes*p.bytes, xy+k*p.bytes*p.us
	}
	l.beta = (w*xy - x*y) / (w*xx - x*x)
	l.alpha = (y - l.beta*x) / w
	for _, p := range points {
		worst = max(worst, math.Abs(l.time(p.bytes)/p.us-1))
	}
	return l, worst
}

// pingpongs returns our untouched ping-pong times through a fabric.
func pingpongs(tables []*table, f fabric) (points []point) {
	seen := map[int]bool{}
	for _, t := range tables {
		for _, r := range t.rows {
			n, us := r.ours.what.bytes, t.figure(r.ours).median
			if r.ours.job == ours(2, f) && r.ours.what == plain("pingpong", n) && us > 0 && !seen[n] {
				seen[n] = true
				points = append(points, point{float64(n), us})
			}
		}
	}
	return points
}

// predictions returns the model's section of the report, if there is enough to fit it to.
func predictions(tables []*table) string {
	inside, across := pingpongs(tables, memory), pingpongs(tables, tcp)
	if len(inside) < 3 || len(across) < 3 {
		return ""
	}
	fits := [][]string{{"through", "α, µs", "1/β, GB/s", "sizes fitted", "worst error"}}
	add := func(f fabric, points []point) link {
		l, worst := fit(points)
		fits = append(fits, []string{string(f), number(l.alpha), number(1e-3 / l.beta), fmt.Sprint(len(points)), fmt.Sprintf("%.0f%%", 100*worst)})
		return l
	}
	local, loopback := add(memory, inside), add(tcp, across)
	wired := link{loopback.alpha + wireLatency, max(loopback.beta, wirePerByte)}

	steps := math.Ceil(math.Log2(modelNodes))
	lines := [][]string{{"collective", "between nodes", "fitted TCP, µs", "with the wire, µs"}}
	for _, c := range []struct {
		name, formula   string
		bytes           float64 // that pass within a node, on the way in and again on the way out
		messages, total float64 // in sequence between nodes, and their bytes
	}{
		{"barrier", "2Lα", 0, 2 * steps, 0}, // so many nodes go up and down a tree
		{"bcast 8 B", "L(α + nβ)", 8, steps, steps * 8},
		{"bcast 1 MiB", "L(α + nβ)", mib, steps, steps * mib},
		{"allreduce 8 B", "(L + 1)(α + nβ)", 8, steps + 1, (steps + 1) * 8},
		{"allreduce 1 MiB", "2Lα + 4nβ", mib, 2 * steps, 4 * mib},
		{"alltoall 1 KiB", "(N − 1)(α + 4nβ)", 2 * modelNodes * kib, modelNodes - 1, (modelNodes - 1) * 4 * kib},
	} {
		predict := func(l link) string { return number(2*local.time(c.bytes) + c.messages*l.alpha + c.total*l.beta) }
		lines = append(lines, []string{c.name, c.formula, predict(loopback), predict(wired)})
	}
	return fmt.Sprintf("\n## A model, not a measurement\n\nA message of n bytes takes α + nβ, fitted to our ping-pong times:\n\n%s\n"+
		"Predictions for N = %d nodes of 2 ranks, with L = ⌈log₂ N⌉ and one pass through memory on each side.\n"+
		"The wire is assumed: %g µs more a message, and at most %g Gbit/s. Contention, noise and arithmetic are left out.\n\n%s",
		grid(fits), modelNodes, wireLatency, 8e-3/wirePerByte, grid(lines))
}
