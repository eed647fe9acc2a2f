package main

import (
	"bytes"
	"image/color"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgimg"
)

// palette stays distinct to the colour-blind.
var palette = []color.Color{
	color.RGBA{0, 114, 178, 255}, color.RGBA{213, 94, 0, 255}, color.RGBA{0, 158, 115, 255}, color.RGBA{204, 121, 167, 255},
	color.RGBA{230, 159, 0, 255},
}

// plotRatios draws each row's ratio beside its target.
func (t *table) plotRatios(path string) error {
	if t.name == "api" {
		return t.plotSpread(path)
	}
	var within, beyond, targets plotter.XYs
	var names []plot.Tick
	for _, r := range t.rows {
		at := plotter.XY{X: t.ratio(r), Y: -float64(len(names))}
		if !(at.X > 0) {
			continue
		}
		names = append(names, plot.Tick{Value: at.Y, Label: r.work})
		if t.verdict(r) == missed {
			beyond = append(beyond, at)
		} else {
			within = append(within, at)
		}
		if r.target.form == ratioForm {
			targets = append(targets, plotter.XY{X: r.target.bound, Y: at.Y})
		}
	}
	if len(names) == 0 {
		return nil
	}
	p := newPlot(t.title, t.columns()[0]+" over the best of the others compared (less is better)", "")
	for i, set := range []struct {
		name   string
		points plotter.XYs
		style  draw.GlyphStyle
	}{
		{"measured", within, draw.GlyphStyle{Color: palette[0], Shape: draw.CircleGlyph{}}},
		{"missed", beyond, draw.GlyphStyle{Color: palette[1], Shape: draw.BoxGlyph{}}},
		{"target", targets, draw.GlyphStyle{Color: color.Black, Shape: draw.PlusGlyph{}}},
	} {
		if len(set.points) > 0 {
			set.style.Radius = vg.Points(4 + float64(i/2))
			s := &plotter.Scatter{XYs: set.points, GlyphStyle: set.style}
			p.Add(s)
			p.Legend.Add(set.name, s)
		}
	}
	bottom := 0.5 - float64(len(names))
	p.Add(&plotter.Line{XYs: plotter.XYs{{X: 1, Y: bottom}, {X: 1, Y: 0.5}}, LineStyle: plotter.DefaultLineStyle})
	logarithmic(&p.X)
	p.X.Min, p.X.Max = p.X.Min/1.3, p.X.Max*1.3
	p.Y.Max = 4 // room for the legend
	p.Y.Tick.Marker = plot.ConstantTicks(names)
	return save(path, [][]*plot.Plot{{p}}, 9*vg.Inch, vg.Points(16*float64(len(names))+150))
}

// plotSpread draws the ratios of a table with too many rows to name, as a dot for each above its size. It names the worst of each size.
func (t *table) plotSpread(path string) error {
	var panels [][]*plot.Plot
	for _, layout := range []string{"one process", "two processes"} {
		bySize := map[int][]row{}
		for _, r := range t.rows {
			if n := r.ours.what.bytes; strings.HasSuffix(r.work, layout) && t.ratio(r) > 0 {
				bySize[n] = append(bySize[n], r)
			}
		}
		if len(bySize) > 0 {
			panels = append(panels, []*plot.Plot{t.spreadPanel("Every call, "+layout, bySize)})
		}
	}
	if panels == nil {
		return nil
	}
	return save(path, panels, 9*vg.Inch, 3.5*vg.Inch)
}

func (t *table) spreadPanel(title string, bySize map[int][]row) *plot.Plot {
	p := newPlot(title, "size (the bar is the median)", "our time over the best peer's")
	var sizes []plot.Tick
	var worst plotter.XYLabels
	for column, n := range slices.Sorted(maps.Keys(bySize)) {
		x, rows := float64(column), bySize[n]
		dots, ratios := make(plotter.XYs, len(rows)), make([]float64, len(rows))
		for i, r := range rows {
			ratios[i] = t.ratio(r)
			dots[i] = plotter.XY{X: x - 0.3 + 0.6*(float64(i)+0.5)/float64(len(rows)), Y: ratios[i]}
		}
		last, middle := slices.Index(ratios, slices.Max(ratios)), median(ratios)
		worst.XYs, worst.Labels = append(worst.XYs, dots[last]), append(worst.Labels, " "+rows[last].ours.what.name)
		sizes = append(sizes, plot.Tick{Value: x, Label: size(n)})
		p.Add(&plotter.Scatter{XYs: dots, GlyphStyle: draw.GlyphStyle{Color: palette[0], Radius: 2, Shape: draw.CircleGlyph{}}},
			&plotter.Line{XYs: plotter.XYs{{X: x - 0.35, Y: middle}, {X: x + 0.35, Y: middle}}, LineStyle: draw.LineStyle{Color: palette[1], Width: 2}})
	}
	labels, _ := plotter.NewLabels(worst) // the points are finite
	p.Add(labels, &plotter.Line{XYs: plotter.XYs{{X: -0.5, Y: 1}, {X: float64(len(sizes)) - 0.4, Y: 1}}, LineStyle: plotter.DefaultLineStyle})
	logarithmic(&p.Y)
	p.Y.Min, p.Y.Max, p.X.Tick.Marker = p.Y.Min/1.2, p.Y.Max*1.3, plot.ConstantTicks(sizes)
	return p
}

// plotCurves draws time against size, a panel for each curve.
func (t *table) plotCurves(path string) error {
	var curves []string
	for _, r := range t.rows {
		if r.curve != "" && !slices.Contains(curves, r.curve) {
			curves = append(curves, r.curve)
		}
	}
	var panels []*plot.Plot
	for _, curve := range curves {
		if p := t.panel(curve); p != nil {
			panels = append(panels, p)
		}
	}
	if len(panels) == 0 {
		return nil
	}
	across := min(len(panels), 2)
	panels = append(panels, make([]*plot.Plot, len(panels)%across)...)
	return save(path, slices.Collect(slices.Chunk(panels, across)), 6*vg.Inch, 3.5*vg.Inch)
}

func (t *table) panel(curve string) *plot.Plot {
	p := newPlot(curve, "message size", "µs")
	var sizes []plot.Tick
	for i, column := range t.columns() {
		var points plotter.XYs
		for _, r := range t.rows {
			if n, us := r.ours.what.bytes, t.cell(r, column).median; r.curve == curve && n > 0 && us > 0 {
				points = append(points, plotter.XY{X: float64(n), Y: us})
				if i == 0 {
					sizes = append(sizes, plot.Tick{Value: float64(n), Label: size(n)})
				}
			}
		}
		if len(points) > 0 {
			c := palette[i%len(palette)]
			line := &plotter.Line{XYs: points, LineStyle: draw.LineStyle{Color: c, Width: vg.Points(1.5)}}
			marks := &plotter.Scatter{XYs: points, GlyphStyle: draw.GlyphStyle{Color: c, Radius: 3, Shape: plotutil.Shape(i)}}
			p.Add(line, marks)
			p.Legend.Add(column, line, marks)
		}
	}
	if len(sizes) < 2 {
		return nil
	}
	logarithmic(&p.Y)
	p.Y.Min, p.Y.Max = p.Y.Min/1.3, p.Y.Max*1.3
	p.X.Scale, p.X.Tick.Marker, p.Legend.Left = plot.LogScale{}, plot.ConstantTicks(sizes), true
	return p
}

func newPlot(title, x, y string) *plot.Plot {
	p := plot.New()
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text, p.Legend.Top = title, x, y, true
	p.Legend.Padding = 3
	lines := plotter.NewGrid()
	lines.Horizontal.Color, lines.Vertical.Color = color.Gray{225}, color.Gray{225}
	p.Add(lines)
	return p
}

// logarithmic marks an axis at 1, 2 and 5 times each power of ten or, if it is long, at the powers alone.
func logarithmic(a *plot.Axis) {
	a.Scale = plot.LogScale{}
	a.Tick.Marker = plot.TickerFunc(func(low, high float64) (ticks []plot.Tick) {
		for e := int(math.Floor(math.Log10(low))); math.Pow10(e) <= high; e++ {
			for _, m := range []float64{1, 2, 5} {
				if v := m * math.Pow10(e); v >= low && v <= high && (m == 1 || high/low < 2000) {
					ticks = append(ticks, plot.Tick{Value: v, Label: strconv.FormatFloat(v, 'f', max(-e, 0), 64)})
				}
			}
		}
		return ticks
	})
}

// save writes a grid of panels, each of the given size, as a PNG.
func save(path string, panels [][]*plot.Plot, width, height vg.Length) error {
	const pad = 4 * vg.Millimeter
	tiles := draw.Tiles{Rows: len(panels), Cols: len(panels[0]), PadX: pad, PadY: pad, PadTop: pad, PadBottom: pad, PadLeft: pad, PadRight: pad}
	img := vgimg.New(width*vg.Length(tiles.Cols), height*vg.Length(tiles.Rows))
	for i, line := range plot.Align(panels, tiles, draw.New(img)) {
		for j, canvas := range line {
			if p := panels[i][j]; p != nil {
				p.Draw(canvas)
			}
		}
	}
	var b bytes.Buffer
	if _, err := (vgimg.PngCanvas{Canvas: img}).WriteTo(&b); err != nil {
		return err
	}
	return os.WriteFile(path, b.Bytes(), 0o666)
}
