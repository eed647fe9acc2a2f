package profile

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"html/template"
	"image"
	"image/color"
	"image/png"
	"math"
	"slices"

	"github.com/mpjgo/mpj/internal/observe/trace"
)

const (
	// maxCells is the side of the largest matrix that shows its numbers.
	maxCells = 8
	maxPairs = 12
)

// ramp runs from little traffic to much. Its lightness only falls, so it reads in grey too.
var ramp = []color.RGBA{{253, 231, 160, 255}, {244, 166, 82, 255}, {214, 84, 72, 255}, {134, 37, 104, 255}, {42, 17, 88, 255}}

// A heat is the traffic matrix as the page shows it.
type heat struct {
	Messages, Bytes int64
	Least, Most     int64 // the bytes of the cells at the ends of the ramp
	Side            int
	Picture         template.URL // a PNG with a pixel for each cell
	Ramp            template.CSS
	Cells           []pair // row by row, if they are few
	Heaviest        []pair
	Ticks           []tick
}

type pair struct {
	From, To string
	trace.Traffic
	Dark bool
}

// A tick labels a rank on an axis.
type tick struct {
	Rank    int
	Percent float64
}

// ticks returns up to 16 round ranks, or 8 if their numbers are long, each at the middle of its cell.
func ticks(ranks, width int) (list []tick) {
	step := 1
	for step*16 < ranks || ranks > 100 && step*8 < ranks {
		step *= 2
	}
	for rank := 0; rank < ranks; rank += step {
		list = append(list, tick{rank, 100 * (float64(rank) + 0.5) / float64((ranks+width-1)/width*width)})
	}
	return list
}

// heatOf takes a square of cells, by source, each of which sums width × width ranks.
func heatOf(traffic []trace.Traffic, ranks, width int) heat {
	bins := (ranks + width - 1) / width
	binName := func(bin int) string { return rankRange(bin*width, min((bin+1)*width, ranks)-1) }
	h := heat{Side: bins, Least: math.MaxInt64, Ticks: ticks(ranks, width)}
	var used []int
	for i, t := range traffic {
		if t.Messages > 0 {
			used = append(used, i)
			h.Messages, h.Bytes, h.Least, h.Most = h.Messages+t.Messages, h.Bytes+t.Bytes, min(h.Least, t.Bytes), max(h.Most, t.Bytes)
		}
	}
	h.Least = min(h.Least, h.Most/16) // or traffic that is nearly even would look stark
	describe := func(i int) pair {
		return pair{binName(i / bins), binName(i % bins), traffic[i], h.level(traffic[i].Bytes) > 0.4}
	}
	// The first colour stands for no traffic, and the rest are the ramp.
	palette := color.Palette{color.RGBA{246, 247, 249, 255}}
	for i := range 255 {
		palette = append(palette, shade(float64(i)/254))
	}
	picture := image.NewPaletted(image.Rect(0, 0, bins, bins), palette)
	for _, i := range used {
		picture.Pix[i] = 1 + uint8(254*h.level(traffic[i].Bytes))
	}
	var file bytes.Buffer
	_ = png.Encode(&file, picture) // it is not empty, and a Buffer takes every write
	h.Picture = template.URL("data:image/png;base64," + base64.StdEncoding.EncodeToString(file.Bytes()))
	h.Ramp = "linear-gradient(to right"
	for _, c := range ramp {
		h.Ramp += template.CSS(fmt.Sprintf(",#%02x%02x%02x", c.R, c.G, c.B))
	}
	h.Ramp += ")"

	for i := 0; bins <= maxCells && i < len(traffic); i++ {
		h.Cells = append(h.Cells, describe(i))
	}
	slices.SortStableFunc(used, func(a, b int) int { return cmp.Compare(traffic[b].Bytes, traffic[a].Bytes) })
	for _, i := range used[:min(len(used), maxPairs)] {
		h.Heaviest = append(h.Heaviest, describe(i))
	}
	return h
}

// level places a number of bytes between 0 and 1, on a logarithmic scale.
func (h *heat) level(size int64) float64 {
	log := func(n int64) float64 { return math.Log(float64(max(n, 0) + 1)) }
	if span := log(h.Most) - log(h.Least); span > 0 {
		return (log(size) - log(h.Least)) / span
	}
	return 1
}

func shade(level float64) color.RGBA {
	at := level * float64(len(ramp)-1)
	i := min(int(at), len(ramp)-2)
	mix := func(a, b uint8) uint8 { return uint8(float64(a) + (float64(b)-float64(a))*(at-float64(i))) }
	a, b := ramp[i], ramp[i+1]
	return color.RGBA{mix(a.R, b.R), mix(a.G, b.G), mix(a.B, b.B), 255}
}
