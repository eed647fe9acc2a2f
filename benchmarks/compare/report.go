package main

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

func (t *table) markdown(rounds int) string {
	// The peers share one column: the slow ones ran only in the first rounds, so their medians would mislead.
	columns := slices.DeleteFunc(t.columns(), func(c string) bool {
		return !slices.ContainsFunc(t.rows, func(r row) bool {
			return r.ours.column == c || slices.ContainsFunc(r.beside, func(p probe) bool { return p.column == c })
		})
	})
	lines := [][]string{slices.Concat([]string{"work", "unit"}, columns, []string{"best peer", "which", "ratio", "target", "result"})}
	for _, r := range t.worstFirst() {
		line := []string{r.work, t.best(r.probes()).unit}
		for _, c := range columns {
			line = append(line, t.cell(r, c).text(rounds))
		}
		peer := t.best(r.peers)
		lines = append(lines, append(line, peer.text(rounds), peer.probe.column, number(t.ratio(r)), r.target.String(), t.verdict(r)))
	}
	s := fmt.Sprintf("\n## %s (%s)\n\n%s", t.title, t.name, grid(lines))
	if len(t.notes) > 0 {
		s += "\n- " + strings.Join(t.notes, "\n- ") + "\n"
	}
	return s
}

func (f figure) text(rounds int) string {
	switch {
	case f.samples == 0:
		return f.dropped
	case f.samples < rounds:
		return fmt.Sprintf("%s (%d of %d)", number(f.median), f.samples, rounds)
	}
	return number(f.median)
}

func (t target) String() string {
	if t == none {
		return ""
	}
	format := map[form]string{ratioForm: "ratio ≤ %.4g", excessForm: "≤ peer + %g", ceiling: "≤ %g", floor: "≥ %g"}
	return fmt.Sprintf(format[t.form], t.bound)
}

// number writes at least three significant digits, and no exponent.
func number(v float64) string {
	switch {
	case math.IsNaN(v):
		return ""
	case v == 0:
		return "0"
	}
	return strconv.FormatFloat(v, 'f', max(2-int(math.Floor(math.Log10(math.Abs(v)))), 0), 64)
}

// grid lays out a Markdown table that also reads well as text. The first line is its head.
func grid(lines [][]string) string {
	widths := make([]int, len(lines[0]))
	for _, line := range lines {
		for i, cell := range line {
			widths[i] = max(widths[i], utf8.RuneCountInString(cell))
		}
	}
	var b strings.Builder
	for n, line := range lines {
		for i, cell := range line {
			fmt.Fprintf(&b, "| %-*s ", widths[i], cell)
		}
		b.WriteString("|\n")
		if n == 0 {
			for _, w := range widths {
				fmt.Fprintf(&b, "| %s ", strings.Repeat("-", w))
			}
			b.WriteString("|\n")
		}
	}
	return b.String()
}

func summary(tables []*table) string {
	count, targets := map[string]int{}, 0
	for _, t := range tables {
		for _, r := range t.rows {
			if r.target != none {
				count[t.verdict(r)]++
				targets++
			}
		}
	}
	return fmt.Sprintf("\nTargets: %d hold, %d missed, %d not measured.\n", count[holds], count[missed], targets-count[holds]-count[missed])
}

func writeFiles(dir, report string, tables []*table) error {
	ratios := [][]string{{"suite", "work", "unit", "ours", "best peer", "ratio", "target", "result"}}
	samples := [][]string{{"suite", "job", "case", "bytes", "round", "value", "unit"}}
	errs := []error{os.WriteFile(filepath.Join(dir, "results.md"), []byte(report), 0o666)}
	for _, t := range tables {
		for _, r := range t.rows {
			ours := t.figure(r.ours)
			ratios = append(ratios, []string{t.name, r.work, ours.unit, number(ours.median), number(t.best(r.peers).median),
				number(t.ratio(r)), r.target.String(), t.verdict(r)})
		}
		for _, r := range t.runs {
			for _, w := range r.cases {
				for i, v := range r.samples[w] {
					samples = append(samples, []string{t.name, r.job.String(), w.String(), strconv.Itoa(w.bytes),
						strconv.Itoa(i + 1), strconv.FormatFloat(v, 'f', -1, 64), r.units[w]})
				}
			}
		}
		errs = append(errs, t.plotRatios(filepath.Join(dir, t.name+".png")), t.plotCurves(filepath.Join(dir, t.name+"-curves.png")))
	}
	return errors.Join(append(errs, writeCSV(filepath.Join(dir, "results.csv"), ratios), writeCSV(filepath.Join(dir, "samples.csv"), samples))...)
}

func writeCSV(path string, records [][]string) error {
	var b bytes.Buffer
	if err := csv.NewWriter(&b).WriteAll(records); err != nil {
		return err
	}
	return os.WriteFile(path, b.Bytes(), 0o666)
}
